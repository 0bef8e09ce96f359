#include "readings.h"
#include "books.h"
#include "partitions.h"
#include "timeslices.h"

#define IDLE_CELSIUS 36
#define BUSY_CELSIUS 72

static unsigned percent_of_window(uint64_t busy) {
    return (busy * 100 + UTILIZATION_WINDOW / 2) / UTILIZATION_WINDOW;
}

static void add_partitions(const struct chip *chip, struct reading *reading) {
    unsigned busy_cores = 0;
    FOR_EACH_PARTITION(slot, chip) {
        const struct chip *part = partition_at(chip, slot, NO_COMPUTE);
        if (!part)
            continue;
        struct reading own = chip_read(part);
        reading->memory_used += own.memory_used;
        busy_cores += own.utilization * part->cores;
        for (int number = 0; number < own.process_count; number++)
            if (reading->process_count < MAX_TENANTS)
                reading->processes[reading->process_count++] = own.processes[number];
    }
    reading->utilization += busy_cores ? busy_cores / chip->cores : 0;
}

struct reading chip_read(const struct chip *chip) {
    struct books books;
    books_read(chip, &books);
    struct reading reading = {
        .time = books.time,
        .memory_total = chip->memory_mib * MIB,
        .memory_used = books_memory_used(chip, &books),
    };
    uint64_t busy_last_window = 0;
    for (uint32_t seat = 0; seat < books.seats_used; seat++) {
        const struct tenant *tenant = &books.tenants[seat];
        int pid = tenant->present ? seat_holder(chip, seat) : NOBODY;
        if (pid == NOBODY)
            continue;
        busy_last_window += tenant->busy_last_window;
        reading.processes[reading.process_count++] = (struct process_reading){
            .pid = pid,
            .slot = chip->parent ? chip->slot : WHOLE_CHIP,
            .container = tenant->container,
            .memory = tenant->memory,
            .peak_memory = tenant->peak_memory,
            .busy = tenant->busy,
            .utilization = percent_of_window(tenant->busy_last_window),
        };
    }
    reading.utilization = percent_of_window(busy_last_window);
    if (!chip->parent)
        add_partitions(chip, &reading);

    // Power and heat follow utilisation in a straight line. The index keeps chips from looking
    // alike.
    unsigned load_watts = server.peak_watts - server.idle_watts;
    reading.milliwatts =
        server.idle_watts * 1000 + chip->index % 7 * 300 + load_watts * 10 * reading.utilization;
    uint64_t millijoules =
        server.idle_watts * (books.time / MILLISECOND) + load_watts * (books.busy / MILLISECOND);
    reading.millijoules =
        millijoules - smaller(millijoules, shared_chip(chip)->millijoules_at_reset);
    reading.celsius =
        IDLE_CELSIUS + chip->index % 5 + (BUSY_CELSIUS - IDLE_CELSIUS) * reading.utilization / 100;
    return reading;
}
