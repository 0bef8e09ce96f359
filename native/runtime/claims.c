#include "claims.h"

#include <stdlib.h>
#include <string.h>

#include "cdi.h"
#include "places.h"
#include "report.h"

#define CLAIM_DIGITS 32
/* Kubelet makes one for each of our resources that a container names. */
#define MAX_CLAIMS 64

static const char *claim_under(const char *directory, const char *source) {
    size_t length = strlen(directory);
    if (!source || strncmp(source, directory, length) != 0 || source[length] != '/') {
        return NULL;
    }
    const char *claim = source + length + 1;
    bool well_formed = strspn(claim, "0123456789abcdef") == CLAIM_DIGITS && !claim[CLAIM_DIGITS];
    return well_formed ? claim : NULL;
}

static struct json *find_claims(const struct json *config) {
    const char *directory = formatted("%s/claims", state_directory());
    /* containerd resolves the links in a mount's source. */
    const char *resolved = realpath(directory, NULL);

    struct json *claims = json_new(JSON_ARRAY), *mounts = json_get(config, "mounts");
    for (size_t i = 0; i < json_length(mounts); i++) {
        const char *source = json_get_string(json_at(mounts, i), "source");
        const char *claim = claim_under(directory, source);
        if (!claim && resolved) {
            claim = claim_under(resolved, source);
        }
        if (claim) {
            struct json *name = json_string(claim);
            json_remove_all(claims, json_equal, name);
            json_add(claims, NULL, name);
        }
        if (json_length(claims) > MAX_CLAIMS) {
            fail("the container mounts more than %d claims", MAX_CLAIMS);
        }
    }
    return claims;
}

bool apply_claims(struct json *config) {
    struct json *claims = find_claims(config);
    for (size_t i = 0; i < json_length(claims); i++) {
        const char *claim = json_at(claims, i)->string;
        cdi_apply(formatted("%s/kubexpu-%s.json", cdi_directory(), claim), config);
    }
    return json_length(claims) > 0;
}
