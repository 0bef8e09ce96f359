#include "claims.h"

#include <stdlib.h>
#include <string.h>

#include "cdi.h"
#include "places.h"
#include "report.h"

#define CLAIM_DIGITS 32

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
            json_add(claims, NULL, json_string(claim));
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
