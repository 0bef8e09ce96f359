#include "bypass.h"

#include <string.h>
#include <unistd.h>

#include "places.h"
#include "report.h"

#define NO_GPUS "NVIDIA_VISIBLE_DEVICES=void"

static const struct {
    const char *variable, *replacement;
} RULES[] = {
    {"NVIDIA_VISIBLE_DEVICES=", NO_GPUS},
    /* NVIDIA's runtime takes this alone for an old CUDA image, and gives it every GPU. */
    {"CUDA_VERSION=", NO_GPUS},
    {"ASCEND_VISIBLE_DEVICES=", "ASCEND_VISIBLE_DEVICES="},
    /* Ascend's would cut a vNPU out of the chip. */
    {"ASCEND_VNPU_SPECS=", "ASCEND_VNPU_SPECS="},
};

static bool starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_entry(const struct json *list, const char *prefix) {
    for (size_t i = 0; i < json_length(list); i++) {
        if (starts_with(json_at(list, i)->string, prefix)) {
            return true;
        }
    }
    return false;
}

bool is_of_a_pod(const struct json *config) {
    const struct json *annotations = json_get(config, "annotations");
    for (size_t i = 0; json_is(annotations, JSON_OBJECT) && i < annotations->count; i++) {
        if (starts_with(annotations->items[i].key->string, "io.kubernetes.")) {
            return true;
        }
    }
    /* Docker passes no annotations. A pod can change neither of these. */
    const char *cgroup = json_get_string(json_get(config, "linux"), "cgroupsPath");
    return (cgroup && strstr(cgroup, "kubepods")) ||
           has_entry(json_get(json_get(config, "process"), "env"), "KUBERNETES_SERVICE_HOST=");
}

static bool contradicts(const struct json *entry, const struct json *wanted) {
    size_t through_equals = strcspn(wanted->string, "=") + 1;
    return entry->string && strncmp(entry->string, wanted->string, through_equals) == 0 &&
           strcmp(entry->string, wanted->string) != 0;
}

/* Leaves `wanted` as the only definition of its variable. */
static bool define(struct json *environment, struct json *wanted) {
    bool changed = json_remove_all(environment, contradicts, wanted) > 0;
    if (has_entry(environment, wanted->string)) {
        return changed;
    }
    json_add(environment, NULL, wanted);
    return true;
}

bool close_bypass(struct json *config) {
    const struct json *process = json_get(config, "process");
    /* NVIDIA's own test of privilege, which its exporter and its plugin pass. */
    bool privileged =
        has_entry(json_get(json_get(process, "capabilities"), "bounding"), "CAP_SYS_ADMIN");
    if (privileged || !is_of_a_pod(config) ||
        access(formatted("%s/trust-environment", settings_directory()), F_OK) == 0) {
        return false;
    }
    struct json *environment = json_get(process, "env");
    bool changed = false;
    for (size_t i = 0; i < sizeof RULES / sizeof *RULES; i++) {
        if (has_entry(environment, RULES[i].variable)) {
            changed |= define(environment, json_string(RULES[i].replacement));
        }
    }
    return changed;
}
