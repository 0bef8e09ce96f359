// The commands that change a GPU: MIG and resets. Most exit statuses are NVML's own codes.
#include "smi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PROFILES 18
#define MAX_INSTANCES 16
#define MAX_COMPUTES 8
#define MEMORY_SLICES 8

static bool is(const char *word, const char *other) {
    return word && strcmp(word, other) == 0;
}

static int report(const struct gpu *gpu, const char *deed, int status) {
    if (status == NVML_SUCCESS)
        printf("GPU %u: able to %s\n", gpu->index, deed);
    else
        printf("GPU %u: unable to %s: %s\n", gpu->index, deed, NVML(nvmlErrorString, status));
    return status;
}

int reset_gpus(const struct gpus *gpus) {
    const struct nvml_private_calls *calls;
    NVML(nvmlInternalGetExportTable, &calls, NULL);
    FOR_EACH_GPU(gpu, gpus) {
        int status = report(gpu, "reset", calls->reset(gpu->device));
        TRY(status == NVML_IN_USE ? OTHER_ERROR : status);
    }
    puts("All done.");
    return DONE;
}

int set_mig_mode(const struct gpus *gpus, unsigned mode) {
    FOR_EACH_GPU(gpu, gpus) {
        int activation;
        TRY(report(gpu, "set the MIG mode",
                   NVML(nvmlDeviceSetMigMode, gpu->device, mode, &activation)));
        if (activation != NVML_SUCCESS)
            printf("Warning: the MIG mode of GPU %u is pending until a reset: %s\n", gpu->index,
                   NVML(nvmlErrorString, activation));
    }
    puts("All done.");
    return DONE;
}

void print_mig_devices(const struct gpu *gpu) {
    struct gpu part = {0};
    while (NVML(nvmlDeviceGetMigDeviceHandleByIndex, gpu->device, part.index, &part.device) == 0) {
        struct value name = read_property(&part, "name");
        const char *profile = strstr(name.text, "MIG ");
        printf("  %-15s Device %2u: (UUID: %s)\n", profile ? profile : name.text, part.index++,
               read_property(&part, "uuid").text);
    }
}

// `key` is a profile's id or its name, with or without "MIG ".
static int find_profile(const struct gpu *gpu, const char *key, struct nvml_profile_v2 *profile) {
    for (unsigned number = 0; number < MAX_PROFILES; number++) {
        char id[16];
        profile->version = NVML_STRUCT_VERSION(*profile, 2);
        if (NVML(nvmlDeviceGetGpuInstanceProfileInfoV, gpu->device, number, profile) != 0)
            continue;
        snprintf(id, sizeof id, "%u", profile->id);
        if (is(key, id) || is(key, profile->name) || is(key, profile->name + strlen("MIG ")))
            return NVML_SUCCESS;
    }
    return NVML_INVALID_ARGUMENT;
}

static int list_profiles(const struct gpu *gpu) {
    for (unsigned number = 0, left; number < MAX_PROFILES; number++) {
        struct nvml_profile_v2 profile = {.version = NVML_STRUCT_VERSION(profile, 2)};
        if (NVML(nvmlDeviceGetGpuInstanceProfileInfoV, gpu->device, number, &profile) == 0 &&
            NVML(nvmlDeviceGetGpuInstanceRemainingCapacity, gpu->device, profile.id, &left) == 0)
            printf("| %3u  %-16s %3u     %u/%u   %6.2f GiB   %3u SM |\n", gpu->index, profile.name,
                   profile.id, left, profile.most, profile.memory_mib / 1024.0,
                   profile.multiprocessors);
    }
    return DONE;
}

static int list_instance(const struct gpu *gpu, nvml_instance instance) {
    struct nvml_instance_info info;
    struct nvml_profile_v2 profile;
    char id[16];
    TRY(NVML(nvmlGpuInstanceGetInfo, instance, &info));
    snprintf(id, sizeof id, "%u", info.profile_id);
    TRY(find_profile(gpu, id, &profile));
    printf("| %3u  %-16s %3u   %3u   %u:%u |\n", gpu->index, profile.name, profile.id, info.id,
           info.placement.start, info.placement.size);
    return DONE;
}

// Without ids it makes one that fills the GPU instance.
static int create_computes(const struct gpu *gpu, nvml_instance instance, const char *ids) {
    struct nvml_compute_profile largest = {0}, profile;
    for (unsigned number = 0; number < MAX_COMPUTES; number++)
        if (NVML(nvmlGpuInstanceGetComputeInstanceProfileInfo, instance, number, 0, &profile) == 0)
            largest = profile;
    do {
        nvml_instance made;
        unsigned id = ids ? (unsigned)atoi(ids) : largest.id;
        TRY(report(gpu, "create a compute instance",
                   NVML(nvmlGpuInstanceCreateComputeInstance, instance, id, &made)));
    } while (ids && (ids = strchr(ids, ',')) && *++ids);
    return DONE;
}

static int create_instance(const struct gpu *gpu, char *item, nvml_instance *instance) {
    struct nvml_profile_v2 profile;
    TRY(find_profile(gpu, strsep(&item, ":"), &profile));
    if (!item)
        return NVML(nvmlDeviceCreateGpuInstance, gpu->device, profile.id, instance);
    struct nvml_placement placements[MEMORY_SLICES];
    unsigned count;
    TRY(NVML(nvmlDeviceGetGpuInstancePossiblePlacements_v2, gpu->device, profile.id, placements,
             &count));
    placements->start = atoi(item);
    return NVML(nvmlDeviceCreateGpuInstanceWithPlacement, gpu->device, profile.id, placements,
                instance);
}

static int create_instances(const struct gpu *gpu, const struct mig_command *command) {
    char list[256], *rest = list;
    snprintf(list, sizeof list, "%s", command->profiles);
    for (char *item; (item = strsep(&rest, ","));) {
        nvml_instance instance = NULL;
        TRY(report(gpu, "create a GPU instance", create_instance(gpu, item, &instance)));
        if (command->with_compute)
            TRY(create_computes(gpu, instance, NULL));
    }
    return DONE;
}

static int run_on_instance(const struct gpu *gpu, nvml_instance instance,
                           const struct mig_command *command) {
    if (is(command->action, "-lgi"))
        return list_instance(gpu, instance);
    if (is(command->action, "-cci"))
        return create_computes(gpu, instance, command->profiles);
    if (is(command->action, "-dgi"))
        return report(gpu, "destroy a GPU instance", NVML(nvmlGpuInstanceDestroy, instance));
    for (unsigned id = 0; id < MAX_COMPUTES; id++) {
        nvml_instance compute;
        if (NVML(nvmlGpuInstanceGetComputeInstanceById, instance, id, &compute) == NVML_SUCCESS)
            TRY(report(gpu, "destroy a compute instance",
                       NVML(nvmlComputeInstanceDestroy, compute)));
    }
    return DONE;
}

static int run_on_gpu(const struct gpu *gpu, const struct mig_command *command) {
    if (is(command->action, "-lgip"))
        return list_profiles(gpu);
    if (is(command->action, "-cgi"))
        return create_instances(gpu, command);
    for (int id = 0; id < MAX_INSTANCES; id++) {
        nvml_instance instance;
        int status = NVML(nvmlDeviceGetGpuInstanceById, gpu->device, id, &instance);
        if (status == NVML_NO_PERMISSION)
            return report(gpu, "list the GPU instances", status);
        if (status == NVML_SUCCESS && (!command->instance || atoi(command->instance) == id))
            TRY(run_on_instance(gpu, instance, command));
    }
    return DONE;
}

int run_mig(const struct gpus *gpus, const struct mig_command *command) {
    bool found = false;
    FOR_EACH_GPU(gpu, gpus) {
        if (is(read_property(gpu, "mig.mode.current").text, "Enabled")) {
            found = true;
            TRY(run_on_gpu(gpu, command));
        }
    }
    if (!found)
        puts("No MIG-enabled devices found.");
    return found ? DONE : NOT_FOUND;
}

bool parse_mig(int count, char **arguments, struct mig_command *command, char **gpu_id) {
    for (int number = 1; number < count; number++) {
        const char *word = arguments[number];
        char *value =
            number + 1 < count && arguments[number + 1][0] != '-' ? arguments[++number] : NULL;
        if (is(word, "-i") && value) {
            *gpu_id = value;
        } else if (is(word, "-gi") && value) {
            command->instance = value;
        } else if (is(word, "-C") && !value) {
            command->with_compute = true;
        } else if ((is(word, "-cgi") && value) || is(word, "-cci") ||
                   (!value && (is(word, "-lgip") || is(word, "-lgi") || is(word, "-dci") ||
                               is(word, "-dgi")))) {
            command->action = word;
            command->profiles = value;
        } else {
            return false;
        }
    }
    return command->action != NULL;
}
