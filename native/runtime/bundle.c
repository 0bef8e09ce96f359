#include "bundle.h"

#include <string.h>

#include "bypass.h"
#include "claims.h"
#include "files.h"
#include "plain.h"
#include "report.h"

/* A config with none of these needs no edit, and is not even parsed. */
static const char *const SIGNS[] = {
    "claims", "_VISIBLE_DEVICES", "CUDA_VERSION", "ASCEND_VNPU_SPECS", NULL,
};

static bool has_a_sign(struct text text) {
    for (const char *const *sign = SIGNS; *sign; sign++) {
        if (memmem(text.bytes, text.length, *sign, strlen(*sign))) {
            return true;
        }
    }
    return false;
}

void edit_bundle(const char *bundle, const char *next_runtime) {
    const char *path = formatted("%s/config.json", bundle);
    struct text text = read_file(path);
    /* Whatever is wrong with a bundle that is not ours to edit is the next runtime's to say. */
    if (!text.bytes || !has_a_sign(text)) {
        return;
    }
    struct json *config = parse_or_fail(text, path);
    /* In this order, since a claim names its own chips in the same variables. */
    bool edited = close_bypass(config);
    edited |= apply_claims(config);
    edited |= offer_cards(config, bundle, next_runtime);
    if (edited) {
        replace_file(path, json_text(config));
    }
}
