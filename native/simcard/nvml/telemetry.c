// Memory, load, power and processes.
#include "core/readings.h"
#include "core/timeslices.h"
#include "library.h"

#define IDLE_FAN_PERCENT 27
#define FIELD_MEMORY_TEMPERATURE 82
#define VALUE_TYPE_UNSIGNED 1

enum clock { CLOCK_GRAPHICS, CLOCK_SM, CLOCK_MEMORY, CLOCK_VIDEO };

// Only root may see what all of a GPU's MIG devices hold together.
static int reach_account(nvml_device device, const void *output) {
    TRY(reach_either(device, output));
    return !device->parent && division_of(device)->mig_mode ? require_root() : NVML_SUCCESS;
}

// Under MIG nothing tells of load, for the GPU or for a MIG device.
static int reach_load(nvml_device device, bool arguments_valid) {
    TRY(reach_either(device, arguments_valid));
    return division_of(device)->mig_mode ? NVML_NOT_SUPPORTED : NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetMemoryInfo(nvml_device device, struct nvml_memory *memory) {
    TRY(reach_account(device, memory));
    struct reading reading = chip_read(device);
    *memory = (struct nvml_memory){
        .total = reading.memory_total,
        .free = reading.memory_total - reading.memory_used,
        .used = reading.memory_used,
    };
    return NVML_SUCCESS;
}

// Unlike the first form, this one leaves the driver's reserve out of `used`.
EXPORT int nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory_v2 *memory) {
    TRY(reach_account(device, memory));
    if (memory->version != NVML_STRUCT_VERSION(struct nvml_memory_v2, 2))
        return NVML_VERSION_MISMATCH;
    struct reading reading = chip_read(device);
    memory->total = reading.memory_total;
    memory->reserved = device->reserved_mib * MIB;
    memory->free = reading.memory_total - reading.memory_used;
    memory->used = reading.memory_used - memory->reserved;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetUtilizationRates(nvml_device device, struct nvml_utilization *rates) {
    TRY(reach_load(device, rates));
    *rates = (struct nvml_utilization){.gpu = chip_read(device).utilization};
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetEncoderUtilization(nvml_device device, unsigned *percent,
                                           unsigned *period_us) {
    TRY(reach_load(device, percent && period_us));
    *percent = 0;
    *period_us = UTILIZATION_WINDOW / MICROSECOND;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetDecoderUtilization, nvmlDeviceGetEncoderUtilization);

// Simulated kernels move no data.
EXPORT int nvmlDeviceGetPcieThroughput(nvml_device device, unsigned direction, unsigned *kib) {
    TRY(reach(device, kib && direction <= 1));
    *kib = 0;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetTemperature(nvml_device device, int sensor, unsigned *celsius) {
    TRY(reach(device, celsius && sensor == 0));
    *celsius = chip_read(device).celsius;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetFanSpeed(nvml_device device, unsigned *percent) {
    TRY(reach(device, percent));
    TRY(require("fan"));
    *percent = IDLE_FAN_PERCENT + chip_read(device).utilization / 2;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetPowerUsage(nvml_device device, unsigned *milliwatts) {
    TRY(reach(device, milliwatts));
    *milliwatts = chip_read(device).milliwatts;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetEnforcedPowerLimit(nvml_device device, unsigned *milliwatts) {
    TRY(reach(device, milliwatts));
    *milliwatts = server.peak_watts * 1000;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetPowerManagementLimit, nvmlDeviceGetEnforcedPowerLimit);

EXPORT int nvmlDeviceGetTotalEnergyConsumption(nvml_device device, uint64_t *millijoules) {
    TRY(reach(device, millijoules));
    *millijoules = chip_read(device).millijoules;
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetClockInfo(nvml_device device, unsigned clock, unsigned *mhz) {
    TRY(reach(device, mhz && clock <= CLOCK_VIDEO));
    *mhz = clock == CLOCK_MEMORY ? server.memory_mhz : server.core_mhz;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetMaxClockInfo, nvmlDeviceGetClockInfo);

// The call succeeds as a whole, and each field has a status of its own.
EXPORT int nvmlDeviceGetFieldValues(nvml_device device, int count,
                                    struct nvml_field_value *fields) {
    TRY(reach(device, fields));
    for (struct nvml_field_value *field = fields; field < fields + count; field++) {
        field->epoch_us = read_clock(CLOCK_REALTIME) / MICROSECOND;
        field->status =
            field->field == FIELD_MEMORY_TEMPERATURE ? require("hbm") : NVML_NOT_SUPPORTED;
        if (field->status == NVML_SUCCESS) {
            field->type = VALUE_TYPE_UNSIGNED;
            field->value = chip_read(device).celsius;
        }
    }
    return NVML_SUCCESS;
}

// Reads the processes that the caller's PID namespace can name.
static struct reading read_processes(nvml_device device, unsigned least_utilization) {
    struct reading reading = chip_read(device);
    int kept = 0;
    for (int number = 0; number < reading.process_count; number++)
        if (reading.processes[number].pid > 0 &&
            reading.processes[number].utilization >= least_utilization)
            reading.processes[kept++] = reading.processes[number];
    reading.process_count = kept;
    return reading;
}

// `count` comes in as the list's capacity, and goes out as what it needs.
static int fit_list(unsigned needed, const void *list, unsigned *count) {
    unsigned capacity = list ? *count : 0;
    *count = needed;
    return needed <= capacity ? NVML_SUCCESS : NVML_INSUFFICIENT_SIZE;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses(nvml_device device, unsigned *count,
                                                struct nvml_process_v1 *list) {
    TRY(reach_account(device, count));
    struct reading reading = read_processes(device, 0);
    TRY(fit_list(reading.process_count, list, count));
    for (int number = 0; number < reading.process_count; number++)
        list[number] = (struct nvml_process_v1){reading.processes[number].pid,
                                                reading.processes[number].memory};
    return NVML_SUCCESS;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(nvml_device device, unsigned *count,
                                                   struct nvml_process *list) {
    TRY(reach_account(device, count));
    struct reading reading = read_processes(device, 0);
    TRY(fit_list(reading.process_count, list, count));
    for (int number = 0; number < reading.process_count; number++) {
        const struct process_reading *process = &reading.processes[number];
        bool is_whole = process->slot == WHOLE_CHIP;
        list[number] = (struct nvml_process){process->pid, process->memory,
                                             is_whole ? NO_INSTANCE : (unsigned)process->slot,
                                             is_whole ? NO_INSTANCE : 0};
    }
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);

EXPORT int nvmlDeviceGetGraphicsRunningProcesses_v3(nvml_device device, unsigned *count,
                                                    struct nvml_process *list) {
    TRY(reach_account(device, count));
    return fit_list(0, list, count);
}
ALIAS(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v3);

// One sample for each process that was busy in the last whole window, stamped with its end.
EXPORT int nvmlDeviceGetProcessUtilization(nvml_device device, struct nvml_process_sample *list,
                                           unsigned *count, uint64_t newer_than_us) {
    TRY(reach_load(device, count));
    static _Atomic uint64_t boot_epoch_us; // fixed, so that one window keeps one stamp
    if (!boot_epoch_us)
        boot_epoch_us = (read_clock(CLOCK_REALTIME) - now()) / MICROSECOND;
    struct reading reading = read_processes(device, 1);
    uint64_t epoch_us =
        boot_epoch_us + (reading.time - reading.time % UTILIZATION_WINDOW) / MICROSECOND;
    if (reading.process_count == 0 || epoch_us <= newer_than_us)
        return NVML_NOT_FOUND;
    TRY(fit_list(reading.process_count, list, count));
    for (int number = 0; number < reading.process_count; number++) {
        const struct process_reading *process = &reading.processes[number];
        list[number] = (struct nvml_process_sample){
            .pid = process->pid, .epoch_us = epoch_us, .sm = process->utilization};
    }
    return NVML_SUCCESS;
}
