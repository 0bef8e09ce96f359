// Memory, load, power and processes.
#include "core/readings.h"
#include "library.h"

#define HUGE_PAGE (2 * MIB)
#define CENTIVOLTS 80
// The first 910 has DDR beside its HBM, for the chip's own operating system.
#define SYSTEM_DDR_MIB 15567
#define SYSTEM_DDR_USED_MIB 2088

enum clock { CLOCK_DDR = 1, CLOCK_HBM = 6, CLOCK_AI_CORE = 7, CLOCK_AI_CORE_MAX = 9 };

EXPORT int dcmi_get_device_hbm_info(int card, int position, struct dcmi_hbm_info *info) {
    REACH(chip, info);
    TRY(require("hbm"));
    struct reading reading = chip_read(chip);
    *info = (struct dcmi_hbm_info){
        .memory_size = reading.memory_total / MIB,
        .memory_usage = reading.memory_used / MIB,
        .freq = server.memory_mhz,
        .temp = reading.celsius,
    };
    return DCMI_OK;
}

EXPORT int dcmi_get_device_memory_info_v3(int card, int position, struct dcmi_memory_info *info) {
    REACH(chip, info);
    TRY(require("ddr"));
    struct reading reading = chip_read(chip);
    bool hbm = server_has("hbm");
    uint64_t total = hbm ? SYSTEM_DDR_MIB * MIB : reading.memory_total;
    uint64_t used = hbm ? SYSTEM_DDR_USED_MIB * MIB : reading.memory_used;
    *info = (struct dcmi_memory_info){
        .memory_size = total / MIB,
        .memory_available = (total - used) / MIB,
        .freq = server.memory_mhz,
        .hugepagesize = HUGE_PAGE / KIB,
        // Huge pages are made on demand, so there are never free ones.
        .hugepages_total = hbm ? 0 : (used - chip->reserved_mib * MIB) / HUGE_PAGE,
        .utiliza = used * 100 / total,
    };
    return DCMI_OK;
}

EXPORT int dcmi_get_device_utilization_rate(int card, int position, int type, unsigned *percent) {
    REACH(chip, percent);
    struct reading reading = chip_read(chip);
    struct dcmi_memory_info ddr;
    switch (type) {
    case DCMI_USE_AI_CORE:
        *percent = reading.utilization;
        return DCMI_OK;
    case DCMI_USE_VECTOR_CORE:
    case DCMI_USE_NPU:
        *percent = reading.utilization;
        return require("vector-cores");
    case DCMI_USE_HBM:
        *percent = reading.memory_used * 100 / reading.memory_total;
        return require("hbm");
    case DCMI_USE_DDR:
        TRY(dcmi_get_device_memory_info_v3(card, position, &ddr));
        *percent = ddr.utiliza;
        return DCMI_OK;
    // Simulated kernels use no CPU of the chip and move no data.
    case DCMI_USE_AI_CPU:
    case DCMI_USE_CONTROL_CPU:
        *percent = 0;
        return DCMI_OK;
    case DCMI_USE_DDR_BANDWIDTH:
    case DCMI_USE_HBM_BANDWIDTH:
        *percent = 0;
        return require(type == DCMI_USE_HBM_BANDWIDTH ? "hbm" : "ddr");
    default:
        return DCMI_NOT_SUPPORTED;
    }
}

EXPORT int dcmi_get_device_temperature(int card, int position, int *celsius) {
    REACH(chip, celsius);
    *celsius = chip_read(chip).celsius;
    return DCMI_OK;
}

static int card_deciwatts(int card) {
    unsigned milliwatts = 0;
    for (int index = 0; index < server.chip_count; index++)
        if (server.chips[index].card == card)
            milliwatts += chip_read(&server.chips[index]).milliwatts;
    return milliwatts / 100;
}

EXPORT int dcmi_get_device_power_info(int card, int position, int *deciwatts) {
    REACH(chip, deciwatts);
    if (server_has("power-from-mcu"))
        return DCMI_NOT_SUPPORTED;
    *deciwatts = server_has("sio") ? card_deciwatts(card) : (int)chip_read(chip).milliwatts / 100;
    return DCMI_OK;
}

EXPORT int dcmi_mcu_get_power_info(int card, int *deciwatts) {
    int chip_count, mcu_id, cpu_id;
    TRY(dcmi_get_device_id_in_card(card, &chip_count, &mcu_id, &cpu_id));
    TRY(require("power-from-mcu"));
    if (!deciwatts)
        return DCMI_INVALID_PARAMETER;
    *deciwatts = card_deciwatts(card);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_voltage(int card, int position, unsigned *centivolts) {
    REACH(chip, centivolts);
    *centivolts = CENTIVOLTS;
    return DCMI_OK;
}

EXPORT int dcmi_get_device_frequency(int card, int position, int clock, unsigned *mhz) {
    REACH(chip, mhz);
    switch (clock) {
    case CLOCK_AI_CORE:
    case CLOCK_AI_CORE_MAX:
        *mhz = server.core_mhz;
        return DCMI_OK;
    case CLOCK_DDR:
    case CLOCK_HBM:
        *mhz = server.memory_mhz;
        return require(clock == CLOCK_HBM ? "hbm" : "ddr");
    default:
        return DCMI_NOT_SUPPORTED;
    }
}

// The caller gives no length. Like the real library, this writes up to twice the documented 32.
EXPORT int dcmi_get_device_resource_info(int card, int position, struct dcmi_proc_mem_info *list,
                                         int *count) {
    REACH(chip, list);
    if (!count)
        return DCMI_INVALID_PARAMETER;
    struct reading reading = chip_read(chip);
    bool sees_all = is_privileged();
    uint64_t container = own_container();
    *count = 0;
    for (int number = 0; number < reading.process_count && *count < DCMI_MAX_PROCESSES; number++) {
        const struct process_reading *process = &reading.processes[number];
        if (process->pid > 0 && (sees_all || process->container == container))
            list[(*count)++] = (struct dcmi_proc_mem_info){process->pid, process->memory};
    }
    return DCMI_OK;
}
