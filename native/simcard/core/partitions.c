#include "partitions.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// As /proc/driver/nvidia-caps/mig-minors has them.
#define FIRST_CAP 3
#define CAPS_PER_INSTANCE (1 + MAX_COMPUTES)
#define CAPS_PER_GPU (15 * CAPS_PER_INSTANCE)

// Never freed, since a program may keep a handle for ever.
static struct handle {
    struct chip chip;
    struct handle *next;
} *_Atomic handles;

static int node_minor(const struct chip *chip, int slot, int compute) {
    if (is_ascend())
        return vnpu_id(chip, slot);
    return FIRST_CAP + chip->minor * CAPS_PER_GPU + slot * CAPS_PER_INSTANCE + 1 + compute;
}

// Like the real one, a MIG UUID is the same whenever the same instance is made again.
static void name_instance(struct chip *part, const struct partition *record) {
    unsigned long first = strtoul(part->parent->uuid + strlen("GPU-"), NULL, 16);
    unsigned mix = ((record->shape * MAX_PARTITIONS + part->slot) * MAX_COMPUTES + part->compute);
    snprintf(part->uuid, sizeof part->uuid, "MIG-%08x%.28s",
             (unsigned)first ^ (mix + 1) * 0x9E3779B1u,
             part->parent->uuid + strlen("GPU-12345678"));
}

static struct chip describe(const struct chip *chip, int slot, int compute, uint32_t serial) {
    const struct partition *record = &division_of(chip)->partitions[slot];
    struct chip part = *chip;
    part.parent = chip;
    part.slot = slot;
    part.compute = compute;
    part.serial = serial;
    part.cores = record->cores;
    part.memory_mib = record->memory_mib;
    part.reserved_mib = 0;
    if (compute != NO_COMPUTE) {
        part.cores = record->cores * record->computes[compute].slices / record->slices;
        name_instance(&part, record);
    }
    return part;
}

static uint32_t serial_at(const struct chip *chip, int slot, int compute) {
    const struct partition *record = &division_of(chip)->partitions[slot];
    return compute == NO_COMPUTE || !record->serial ? record->serial
                                                    : record->computes[compute].serial;
}

const struct chip *partition_at(const struct chip *chip, int slot, int compute) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    if (slot < 0 || slot >= MAX_PARTITIONS || compute < NO_COMPUTE || compute >= MAX_COMPUTES)
        return NULL;
    uint32_t serial = serial_at(chip, slot, compute);
    if (!serial || !shared_map_partitions())
        return NULL;
    pthread_mutex_lock(&adding);
    struct handle *handle = handles;
    while (handle && handle->chip.serial != serial)
        handle = handle->next;
    if (!handle && (handle = malloc(sizeof *handle))) {
        *handle = (struct handle){describe(whole_chip(chip), slot, compute, serial), handles};
        handles = handle;
    }
    pthread_mutex_unlock(&adding);
    return handle ? &handle->chip : NULL;
}

bool partition_exists(const void *pointer) {
    for (const struct handle *handle = handles; handle; handle = handle->next) {
        const struct chip *part = &handle->chip;
        if (part == pointer)
            return part->serial == serial_at(part, part->slot, part->compute);
    }
    return false;
}

int partition_count(const struct chip *chip) {
    int count = 0;
    FOR_EACH_PARTITION(slot, chip) {
        count++;
    }
    return count;
}

bool chip_is_split(const struct chip *chip) {
    return division_of(chip)->mig_mode || partition_count(chip) > 0;
}

const struct chip *next_open_partition(const struct view *view, const struct chip *chip,
                                       int *position) {
    int computes = is_ascend() ? 1 : MAX_COMPUTES;
    while (*position < MAX_PARTITIONS * computes) {
        int slot = *position / computes, compute = is_ascend() ? NO_COMPUTE : *position % computes;
        ++*position;
        if (view->opens_partition[node_minor(chip, slot, NO_COMPUTE)] &&
            view->opens_partition[node_minor(chip, slot, compute)] &&
            serial_at(chip, slot, compute))
            return partition_at(chip, slot, compute);
    }
    return NULL;
}

int write_gpu_name(const struct chip *chip, char *text, size_t size) {
    if (!chip->parent)
        return snprintf(text, size, "%s", server.chip_name);
    const struct partition *record = record_of(chip);
    unsigned slices = record->computes[chip->compute].slices;
    if (slices == record->slices)
        return snprintf(text, size, "%s MIG %s", server.chip_name, record->name);
    return snprintf(text, size, "%s MIG %uc.%s", server.chip_name, slices, record->name);
}

// The serial number comes last, so that a writer that is killed leaves nothing or everything.
void partition_add(const struct chip *chip, int slot, const struct partition *plan) {
    struct partition *record = &division_of(chip)->partitions[slot];
    memcpy(record, plan, sizeof *record);
    make_partition_node(node_minor(chip, slot, NO_COMPUTE));
    record->serial = ++shared->partitions_made;
}

void compute_add(const struct chip *part, int compute, unsigned slices) {
    record_of(part)->computes[compute].slices = slices;
    make_partition_node(node_minor(part, part->slot, compute));
    record_of(part)->computes[compute].serial = ++shared->partitions_made;
}

void partition_remove(const struct chip *part) {
    struct partition *record = record_of(part);
    for (int compute = 0; compute < MAX_COMPUTES; compute++)
        if ((part->compute == NO_COMPUTE || part->compute == compute) &&
            atomic_exchange(&record->computes[compute].serial, 0))
            remove_partition_node(node_minor(part, part->slot, compute));
    if (part->compute == NO_COMPUTE) {
        record->serial = 0;
        remove_partition_node(node_minor(part, part->slot, NO_COMPUTE));
    }
}

bool partition_remove_idle(const struct chip *part) {
    if (!seats_close(part))
        return false;
    partition_remove(part);
    seats_open(part);
    return true;
}
