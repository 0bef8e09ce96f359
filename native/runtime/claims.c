#include "claims.h"

#include <stdlib.h>
#include <string.h>

#include "cdi.h"
#include "files.h"
#include "report.h"

#define CLAIM_DIGITS 32

static const char *setting(const char *variable, const char *otherwise) {
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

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
    const char *directory =
        formatted("%s/claims", setting("KUBEXPU_STATE_DIR", "/var/lib/kubexpu"));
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

void apply_claims(const char *bundle) {
    const char *path = formatted("%s/config.json", bundle);
    struct text text = read_file(path);
    /* Whatever is wrong with a bundle that cannot hold a claim is the next runtime's to say. */
    if (!text.bytes || !memmem(text.bytes, text.length, "claims", strlen("claims"))) {
        return;
    }
    struct json *config = parse_or_fail(text, path);
    struct json *claims = find_claims(config);
    const char *directory = setting("KUBEXPU_CDI_DIR", "/var/run/cdi");
    for (size_t i = 0; i < json_length(claims); i++) {
        cdi_apply(formatted("%s/kubexpu-%s.json", directory, json_at(claims, i)->string), config);
    }
    if (json_length(claims) > 0) {
        replace_file(path, json_text(config));
    }
}
