// MIG's GPU instances and compute instances. The handle of either is a partition.
#include "core/partitions.h"
#include "library.h"

#include <stdio.h>

#define PROFILE_COUNT 18
#define COMPUTE_PROFILE_COUNT 9
#define MEMORY_SLICES 8
#define MULTIPROCESSORS_PER_SLICE 14

// The A100's, with 80 GB. A program asks for a profile by its number, and goes on with its id.
static const struct profile {
    const char *name;
    unsigned id, slices, most, memory_mib;
    unsigned span, starts; // in memory slices; a bit for each at which it may start
    int first_instance_id;
    struct nvml_engines engines;
} profiles[PROFILE_COUNT] = {
    [0] = {"1g.10gb", 19, 1, 7, 9728, 1, 0x7F, 7, {1, 0, 0, 0, 0}},
    [1] = {"2g.20gb", 14, 2, 3, 19968, 2, 0x15, 3, {2, 1, 0, 0, 0}},
    [2] = {"3g.40gb", 9, 3, 2, 40192, 4, 0x11, 1, {3, 2, 0, 0, 0}},
    [3] = {"4g.40gb", 5, 4, 1, 40192, 4, 0x01, 1, {4, 2, 0, 0, 0}},
    [4] = {"7g.80gb", 0, 7, 1, 80896, 8, 0x01, 0, {7, 5, 0, 1, 1}},
    [7] = {"1g.10gb+me", 20, 1, 1, 9728, 1, 0x7F, 7, {1, 1, 0, 1, 1}},
    [9] = {"1g.20gb", 15, 1, 4, 19968, 2, 0x55, 3, {1, 1, 0, 0, 0}},
};

// By a compute profile's number, which is also its id.
static const unsigned compute_slices[COMPUTE_PROFILE_COUNT] = {1, 2, 3, 4, 7};

static const struct profile *profile_of(const struct chip *part) {
    return &profiles[record_of(part)->shape];
}

struct nvml_engines instance_engines(const struct chip *part) {
    return profile_of(part)->engines;
}

static int reach_split_gpu(nvml_device device, bool arguments_valid) {
    TRY(reach(device, arguments_valid));
    return division_of(device)->mig_mode ? require_root() : NVML_NOT_SUPPORTED;
}

static int reach_profile(nvml_device device, unsigned id, bool arguments_valid,
                         const struct profile **profile) {
    TRY(reach_split_gpu(device, arguments_valid));
    for (*profile = profiles; *profile < profiles + PROFILE_COUNT; ++*profile)
        if ((*profile)->name && (*profile)->id == id)
            return NVML_SUCCESS;
    return NVML_INVALID_ARGUMENT;
}

#define REACH_PROFILE(profile, arguments_valid)                                                    \
    const struct profile *profile;                                                                 \
    TRY(reach_profile(device, id, arguments_valid, &profile))

static int reach_instance(nvml_instance instance, bool arguments_valid) {
    TRY(check_call(partition_exists(instance)));
    return reach_split_gpu(instance->parent, arguments_valid);
}

EXPORT int nvmlDeviceGetGpuInstanceProfileInfo(nvml_device device, unsigned number,
                                               struct nvml_profile *info) {
    TRY(reach_split_gpu(device, info && number < PROFILE_COUNT));
    const struct profile *profile = &profiles[number];
    *info = (struct nvml_profile){
        .id = profile->id,
        .slices = profile->slices,
        .most = profile->most,
        .multiprocessors = profile->slices * MULTIPROCESSORS_PER_SLICE,
        .engines = profile->engines,
        .memory_mib = profile->memory_mib,
    };
    return profile->name ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

EXPORT int nvmlDeviceGetGpuInstanceProfileInfoV(nvml_device device, unsigned number,
                                                struct nvml_profile_v2 *info) {
    struct nvml_profile first;
    TRY(check_call(info));
    TRY(nvmlDeviceGetGpuInstanceProfileInfo(device, number, &first));
    if (info->version != NVML_STRUCT_VERSION(struct nvml_profile_v2, 2))
        return NVML_VERSION_MISMATCH;
    *info = (struct nvml_profile_v2){info->version, first.id,         0,
                                     first.slices,  first.most,       first.multiprocessors,
                                     first.engines, first.memory_mib, ""};
    snprintf(info->name, sizeof info->name, "MIG %s", profiles[number].name);
    return NVML_SUCCESS;
}

// Taken or not.
EXPORT int nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvml_device device, unsigned id,
                                                         struct nvml_placement *list,
                                                         unsigned *count) {
    REACH_PROFILE(profile, count);
    *count = 0;
    for (unsigned start = 0; start < MEMORY_SLICES; start++) {
        if (list && profile->starts >> start & 1)
            list[*count] = (struct nvml_placement){start, profile->span};
        *count += profile->starts >> start & 1;
    }
    return NVML_SUCCESS;
}

// A bit for each memory slice at which one more could start.
static unsigned free_starts(nvml_device device, const struct profile *profile, unsigned *made) {
    unsigned taken = 0, starts = 0;
    *made = 0;
    FOR_EACH_PARTITION(slot, device) {
        const struct partition *record = &division_of(device)->partitions[slot];
        taken |= ((1u << record->span) - 1) << record->start;
        *made += &profiles[record->shape] == profile;
    }
    for (unsigned start = 0; start < MEMORY_SLICES && *made < profile->most; start++)
        starts |= !(taken >> start & ((1u << profile->span) - 1)) << start;
    return starts & profile->starts;
}

EXPORT int nvmlDeviceGetGpuInstanceRemainingCapacity(nvml_device device, unsigned id,
                                                     unsigned *count) {
    REACH_PROFILE(profile, count);
    unsigned made, starts = free_starts(device, profile, &made);
    *count = smaller(__builtin_popcount(starts), profile->most - made);
    return NVML_SUCCESS;
}

static int create(nvml_device device, const struct profile *profile, unsigned allowed_starts,
                  nvml_instance *instance) {
    LOCK_SERVER();
    unsigned made, starts = free_starts(device, profile, &made) & allowed_starts;
    if (!starts)
        return NVML_INSUFFICIENT_RESOURCES;
    struct partition plan = {
        .shape = profile - profiles,
        .start = 31 - __builtin_clz(starts),
        .span = profile->span,
        .slices = profile->slices,
        .cores = profile->slices * MULTIPROCESSORS_PER_SLICE,
        .memory_mib = profile->memory_mib,
    };
    snprintf(plan.name, sizeof plan.name, "%s", profile->name);
    int slot = profile->first_instance_id;
    while (division_of(device)->partitions[slot].serial)
        slot++;
    partition_add(device, slot, &plan);
    return (*instance = partition_at(device, slot, NO_COMPUTE)) ? NVML_SUCCESS : NVML_OUT_OF_MEMORY;
}

// It takes the last free place, with no thought for what is to come.
EXPORT int nvmlDeviceCreateGpuInstance(nvml_device device, unsigned id, nvml_instance *instance) {
    REACH_PROFILE(profile, instance);
    return create(device, profile, profile->starts, instance);
}

EXPORT int nvmlDeviceCreateGpuInstanceWithPlacement(nvml_device device, unsigned id,
                                                    const struct nvml_placement *placement,
                                                    nvml_instance *instance) {
    REACH_PROFILE(profile, instance && placement && placement->start < MEMORY_SLICES);
    TRY(check_call(profile->starts >> placement->start & 1 && placement->size == profile->span));
    return create(device, profile, 1u << placement->start, instance);
}

static unsigned slices_taken(nvml_instance instance) {
    unsigned slices = 0;
    for (int compute = 0; compute < MAX_COMPUTES; compute++)
        if (record_of(instance)->computes[compute].serial)
            slices += record_of(instance)->computes[compute].slices;
    return slices;
}

EXPORT int nvmlGpuInstanceDestroy(nvml_instance instance) {
    TRY(reach_instance(instance, true));
    LOCK_SERVER();
    return !slices_taken(instance) && partition_remove_idle(instance) ? NVML_SUCCESS : NVML_IN_USE;
}

EXPORT int nvmlDeviceGetGpuInstances(nvml_device device, unsigned id, nvml_instance *list,
                                     unsigned *count) {
    REACH_PROFILE(profile, list && count);
    *count = 0;
    FOR_EACH_PARTITION(slot, device) {
        nvml_instance instance = partition_at(device, slot, NO_COMPUTE);
        if (instance && profile_of(instance) == profile)
            list[(*count)++] = instance;
    }
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetGpuInstanceById(nvml_device device, unsigned id, nvml_instance *instance) {
    TRY(reach_split_gpu(device, instance));
    return (*instance = partition_at(device, (int)id, NO_COMPUTE)) ? NVML_SUCCESS : NVML_NOT_FOUND;
}

EXPORT int nvmlGpuInstanceGetInfo(nvml_instance instance, struct nvml_instance_info *info) {
    TRY(reach_instance(instance, info));
    const struct partition *record = record_of(instance);
    *info = (struct nvml_instance_info){
        instance->parent, instance->slot, profile_of(instance)->id, {record->start, record->span}};
    return NVML_SUCCESS;
}

static int reach_compute_profile(nvml_instance instance, unsigned number, bool arguments_valid) {
    TRY(reach_instance(instance, arguments_valid && number < COMPUTE_PROFILE_COUNT));
    unsigned slices = compute_slices[number];
    return slices && slices <= record_of(instance)->slices ? NVML_SUCCESS : NVML_NOT_SUPPORTED;
}

EXPORT int nvmlGpuInstanceGetComputeInstanceProfileInfo(nvml_instance instance, unsigned number,
                                                        unsigned engine_profile,
                                                        struct nvml_compute_profile *info) {
    TRY(reach_compute_profile(instance, number, info && engine_profile == 0));
    unsigned slices = compute_slices[number];
    *info = (struct nvml_compute_profile){number, slices, record_of(instance)->slices / slices,
                                          slices * MULTIPROCESSORS_PER_SLICE,
                                          instance_engines(instance)};
    return NVML_SUCCESS;
}

EXPORT int nvmlGpuInstanceCreateComputeInstance(nvml_instance instance, unsigned id,
                                                nvml_instance *made) {
    TRY(reach_compute_profile(instance, id, made));
    LOCK_SERVER();
    if (slices_taken(instance) + compute_slices[id] > record_of(instance)->slices)
        return NVML_INSUFFICIENT_RESOURCES;
    int compute = 0;
    while (record_of(instance)->computes[compute].serial)
        compute++;
    compute_add(instance, compute, compute_slices[id]);
    *made = partition_at(instance, instance->slot, compute);
    return *made ? NVML_SUCCESS : NVML_OUT_OF_MEMORY;
}

EXPORT int nvmlComputeInstanceDestroy(nvml_instance compute) {
    TRY(reach_instance(compute, true));
    LOCK_SERVER();
    return partition_remove_idle(compute) ? NVML_SUCCESS : NVML_IN_USE;
}

EXPORT int nvmlGpuInstanceGetComputeInstances(nvml_instance instance, unsigned id,
                                              nvml_instance *list, unsigned *count) {
    TRY(reach_compute_profile(instance, id, list && count));
    *count = 0;
    for (int compute = 0; compute < MAX_COMPUTES; compute++) {
        nvml_instance found = partition_at(instance, instance->slot, compute);
        if (found && record_of(instance)->computes[compute].slices == compute_slices[id])
            list[(*count)++] = found;
    }
    return NVML_SUCCESS;
}

EXPORT int nvmlGpuInstanceGetComputeInstanceById(nvml_instance instance, unsigned id,
                                                 nvml_instance *compute) {
    TRY(reach_instance(instance, compute && id < MAX_COMPUTES));
    return (*compute = partition_at(instance, instance->slot, id)) ? NVML_SUCCESS : NVML_NOT_FOUND;
}
