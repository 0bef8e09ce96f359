// vNPUs: making, ending and describing them.
#include "core/partitions.h"
#include "core/readings.h"
#include "library.h"

#include <stdio.h>

enum mode { CONTAINER_MODE, VM_MODE };

static int require_vnpus(void) {
    return server.templates[0] ? DCMI_OK : DCMI_NOT_SUPPORTED;
}

static unsigned usable_mib(const struct chip *chip) {
    return chip->memory_mib - chip->reserved_mib;
}

// The memory in a template's name counts for nothing: the driver shares it out as the cores.
static bool plan_vnpu(const struct chip *chip, const char *name, struct partition *plan) {
    int length;
    for (const char *row = server.templates;
         sscanf(row, " %15[^/]/%u/%u%n", plan->name, &plan->cores, &plan->cpus, &length) == 3;
         row += length) {
        plan->memory_mib = usable_mib(chip) * plan->cores / server.cores;
        if (strncmp(plan->name, name, sizeof plan->name) == 0)
            return true;
    }
    return false;
}

static struct dcmi_computing_resource free_resources(const struct chip *chip) {
    struct dcmi_computing_resource left = {
        .aic = server.cores, .memory_size = usable_mib(chip), .device_aicpu = server.ai_cpus};
    FOR_EACH_PARTITION(slot, chip) {
        const struct partition *record = &division_of(chip)->partitions[slot];
        left.aic -= record->cores;
        left.memory_size -= record->memory_mib;
        left.device_aicpu -= record->cpus;
    }
    return left;
}

static int choose_slot(const struct chip *chip, uint32_t wanted_id, int *slot) {
    int slots = server_has("eight-vnpu-ids") ? 8 : MAX_PARTITIONS;
    for (*slot = 0; *slot < slots; ++*slot)
        if (!division_of(chip)->partitions[*slot].serial &&
            (wanted_id == DCMI_ANY_ID || wanted_id == (uint32_t)vnpu_id(chip, *slot)))
            return DCMI_OK;
    return DCMI_INVALID_PARAMETER;
}

static int reach_own_chip(int card, int position, const void *output, const struct chip **chip) {
    TRY(find_own_chip(card, position, chip));
    TRY(reach_chip(card, position, output, chip));
    return require_vnpus();
}

EXPORT int dcmi_create_vdevice(int card, int position, struct dcmi_create_vdev_res_stru *wanted,
                               struct dcmi_create_vdev_out *made) {
    const struct chip *chip;
    TRY(reach_own_chip(card, position, wanted ? made : NULL, &chip));
    struct partition plan = {0};
    if (!plan_vnpu(chip, wanted->template_name, &plan))
        return DCMI_INVALID_PARAMETER;
    LOCK_SERVER();
    if (shared_chip(chip)->share_enabled || shared->vnpu_mode != CONTAINER_MODE)
        return DCMI_NOT_PERMITTED;
    int slot;
    TRY(choose_slot(chip, wanted->vdev_id, &slot));
    struct dcmi_computing_resource left = free_resources(chip);
    if (plan.cores > left.aic || plan.cpus > left.device_aicpu)
        return DCMI_INVALID_PARAMETER;
    if (!seats_close(chip))
        return DCMI_RESOURCE_OCCUPIED;
    partition_add(chip, slot, &plan);
    seats_open(chip);
    *made = (struct dcmi_create_vdev_out){.vdev_id = vnpu_id(chip, slot), .vfg_id = slot};
    return DCMI_OK;
}

static const struct chip *find_vnpu(const struct chip *chip, uint32_t id) {
    return partition_at(chip, (int)(id - vnpu_id(chip, 0)), NO_COMPUTE);
}

EXPORT int dcmi_set_destroy_vdevice(int card, int position, unsigned id) {
    const struct chip *chip;
    TRY(reach_own_chip(card, position, &id, &chip));
    LOCK_SERVER();
    if (id != DCMI_EVERY_VNPU && !find_vnpu(chip, id))
        return DCMI_DEVICE_NOT_EXIST;
    FOR_EACH_PARTITION(slot, chip) {
        if ((id == DCMI_EVERY_VNPU || id == (unsigned)vnpu_id(chip, slot)) &&
            !partition_remove_idle(partition_at(chip, slot, NO_COMPUTE)))
            return DCMI_INVALID_PARAMETER;
    }
    return DCMI_OK;
}

// The driver fills its answer with ones, and then writes only what it knows.
static void tell_computing(struct dcmi_computing_resource *told, float cores, uint64_t memory_mib,
                           unsigned cpus) {
    memset(told, 0xff, sizeof *told);
    told->aic = cores;
    if (server_has("vnpu-cores-only"))
        return;
    told->memory_size = memory_mib;
    told->device_aicpu = cpus;
}

static int describe_vnpu(const struct chip *chip, bool with_activity,
                         struct dcmi_vdev_query_stru *query) {
    const struct chip *part = find_vnpu(chip, query->vdev_id);
    if (!part)
        return DCMI_INVALID_PARAMETER;
    struct reading reading = chip_read(part);
    struct dcmi_vdev_query_info *info = &query->query_info;
    *info = (struct dcmi_vdev_query_info){0};
    if (with_activity) {
        info->computing.vdev_aicore_utilization = reading.utilization;
        info->computing.vdev_memory_total = reading.memory_total / KIB;
        info->computing.vdev_memory_free = (reading.memory_total - reading.memory_used) / KIB;
        return DCMI_OK;
    }
    memcpy(info->name, record_of(part)->name, sizeof info->name);
    info->status = info->is_container_used = reading.process_count > 0;
    info->container_id = info->is_container_used ? reading.processes[0].container : 0;
    info->vfid = part->slot + 1;
    info->vfg_id = info->base.vfg_id = part->slot;
    tell_computing(&info->computing, part->cores, part->memory_mib, record_of(part)->cpus);
    return DCMI_OK;
}

static void describe_totals(const struct chip *chip, struct dcmi_soc_total_resource *total) {
    memset(total, 0xff, sizeof *total);
    tell_computing(&total->computing, server.cores, chip->memory_mib, server.ai_cpus);
    total->vdev_num = 0;
    FOR_EACH_PARTITION(slot, chip) {
        total->vdev_id[total->vdev_num++] = vnpu_id(chip, slot);
    }
}

static void describe_free(const struct chip *chip, struct dcmi_soc_free_resource *told) {
    struct dcmi_computing_resource left = free_resources(chip);
    memset(told, 0xff, sizeof *told);
    tell_computing(&told->computing, left.aic, left.memory_size, left.device_aicpu);
}

int query_vnpus(const struct chip *chip, unsigned detail, void *buffer, unsigned size) {
    TRY(require_vnpus());
    if (chip->parent)
        return DCMI_NOT_PERMITTED;
    switch (detail) {
    case DCMI_VNPU_ONE:
    case DCMI_VNPU_ACTIVITY:
        if (size != sizeof(struct dcmi_vdev_query_stru))
            return DCMI_INVALID_PARAMETER;
        // The real call reads the vNPU's DDR, and refuses on all but a 310P.
        if (detail == DCMI_VNPU_ACTIVITY && server_has("hbm"))
            return DCMI_NOT_SUPPORTED;
        return describe_vnpu(chip, detail == DCMI_VNPU_ACTIVITY, buffer);
    case DCMI_VNPU_TOTAL:
        if (size != sizeof(struct dcmi_soc_total_resource))
            return DCMI_INVALID_PARAMETER;
        describe_totals(chip, buffer);
        return DCMI_OK;
    case DCMI_VNPU_FREE:
        if (size != sizeof(struct dcmi_soc_free_resource))
            return DCMI_INVALID_PARAMETER;
        describe_free(chip, buffer);
        return DCMI_OK;
    default:
        return DCMI_NOT_SUPPORTED;
    }
}

EXPORT int dcmi_get_vdevice_mode(int *mode) {
    TRY(check_query(mode));
    TRY(check_change(0));
    TRY(require_vnpus());
    *mode = shared->vnpu_mode;
    return DCMI_OK;
}

EXPORT int dcmi_set_vdevice_mode(int mode) {
    TRY(check_change(mode));
    TRY(require_vnpus());
    if (mode == VM_MODE && server_has("sio"))
        return DCMI_NOT_SUPPORTED;
    LOCK_SERVER();
    for (int index = 0; index < server.chip_count && mode != (int)shared->vnpu_mode; index++)
        if (chip_is_split(&server.chips[index]))
            return DCMI_RESOURCE_OCCUPIED;
    shared->vnpu_mode = mode;
    return DCMI_OK;
}

EXPORT int dcmi_get_vnpu_config_recover_mode(unsigned *mode) {
    TRY(check_query(mode));
    TRY(require_vnpus());
    *mode = !shared->vnpus_end_at_reboot;
    return DCMI_OK;
}

EXPORT int dcmi_set_vnpu_config_recover_mode(unsigned mode) {
    TRY(check_change(mode));
    TRY(require_vnpus());
    shared->vnpus_end_at_reboot = !mode;
    return DCMI_OK;
}
