// The GPUs' properties as text, and --query-gpu.
#include "smi.h"

#include <stdio.h>
#include <string.h>

#define ECC_UNCORRECTED 1

enum property {
    INDEX,
    NAME,
    UUID,
    BUS_ID,
    DRIVER,
    CAPABILITY,
    MEMORY_TOTAL,
    MEMORY_RESERVED,
    MEMORY_USED,
    MEMORY_FREE,
    GPU_LOAD,
    MEMORY_LOAD,
    TEMPERATURE,
    POWER,
    POWER_LIMIT,
    FAN,
    ECC_ERRORS,
    MIG_MODE,
    MIG_MODE_PENDING,
};

static const struct column {
    const char *name, *alias, *unit;
} columns[] = {
    [INDEX] = {"index", "", ""},
    [NAME] = {"name", "gpu_name", ""},
    [UUID] = {"uuid", "gpu_uuid", ""},
    [BUS_ID] = {"pci.bus_id", "gpu_bus_id", ""},
    [DRIVER] = {"driver_version", "", ""},
    [CAPABILITY] = {"compute_cap", "", ""},
    [MEMORY_TOTAL] = {"memory.total", "", "MiB"},
    [MEMORY_RESERVED] = {"memory.reserved", "", "MiB"},
    [MEMORY_USED] = {"memory.used", "", "MiB"},
    [MEMORY_FREE] = {"memory.free", "", "MiB"},
    [GPU_LOAD] = {"utilization.gpu", "", "%"},
    [MEMORY_LOAD] = {"utilization.memory", "", "%"},
    [TEMPERATURE] = {"temperature.gpu", "", ""},
    [POWER] = {"power.draw", "", "W"},
    [POWER_LIMIT] = {"power.limit", "", "W"},
    [FAN] = {"fan.speed", "", "%"},
    [ECC_ERRORS] = {"ecc.errors.uncorrected.volatile.total", "", ""},
    [MIG_MODE] = {"mig.mode.current", "", ""},
    [MIG_MODE_PENDING] = {"mig.mode.pending", "", ""},
};

static const struct column *find_column(const char *name) {
    for (const struct column *column = columns; column < columns + LENGTH(columns); column++)
        if (strcmp(column->name, name) == 0 || (name[0] && strcmp(column->alias, name) == 0))
            return column;
    return NULL;
}

static int write_number(struct value *value, uint64_t number) {
    snprintf(value->text, sizeof value->text, "%llu", (unsigned long long)number);
    return NVML_SUCCESS;
}

static int write_watts(struct value *value, unsigned milliwatts) {
    snprintf(value->text, sizeof value->text, "%.2f", milliwatts / 1000.0);
    return NVML_SUCCESS;
}

static int read_memory(nvml_device device, enum property property, struct value *value) {
    struct nvml_memory_v2 memory = {.version = NVML_STRUCT_VERSION(memory, 2)};
    TRY(NVML(nvmlDeviceGetMemoryInfo_v2, device, &memory));
    const uint64_t bytes[] = {memory.total, memory.reserved, memory.used, memory.free};
    return write_number(value, bytes[property - MEMORY_TOTAL] / MIB);
}

static int read_value(const struct gpu *gpu, enum property property, struct value *value) {
    struct nvml_pci_info pci;
    struct nvml_utilization rates;
    unsigned number, pending;
    uint64_t count;
    int major, minor;
    switch (property) {
    case INDEX:
        return write_number(value, gpu->index);
    case NAME:
        return NVML(nvmlDeviceGetName, gpu->device, value->text, sizeof value->text);
    case UUID:
        return NVML(nvmlDeviceGetUUID, gpu->device, value->text, sizeof value->text);
    case DRIVER:
        return NVML(nvmlSystemGetDriverVersion, value->text, sizeof value->text);
    case BUS_ID:
        TRY(NVML(nvmlDeviceGetPciInfo_v3, gpu->device, &pci));
        strcpy(value->text, pci.bus_id);
        return NVML_SUCCESS;
    case CAPABILITY:
        TRY(NVML(nvmlDeviceGetCudaComputeCapability, gpu->device, &major, &minor));
        snprintf(value->text, sizeof value->text, "%d.%d", major, minor);
        return NVML_SUCCESS;
    case MEMORY_TOTAL:
    case MEMORY_RESERVED:
    case MEMORY_USED:
    case MEMORY_FREE:
        return read_memory(gpu->device, property, value);
    case GPU_LOAD:
    case MEMORY_LOAD:
        TRY(NVML(nvmlDeviceGetUtilizationRates, gpu->device, &rates));
        return write_number(value, property == GPU_LOAD ? rates.gpu : rates.memory);
    case TEMPERATURE:
        TRY(NVML(nvmlDeviceGetTemperature, gpu->device, 0, &number));
        return write_number(value, number);
    case POWER:
        TRY(NVML(nvmlDeviceGetPowerUsage, gpu->device, &number));
        return write_watts(value, number);
    case POWER_LIMIT:
        TRY(NVML(nvmlDeviceGetEnforcedPowerLimit, gpu->device, &number));
        return write_watts(value, number);
    case FAN:
        TRY(NVML(nvmlDeviceGetFanSpeed, gpu->device, &number));
        return write_number(value, number);
    case ECC_ERRORS:
        TRY(NVML(nvmlDeviceGetTotalEccErrors, gpu->device, ECC_UNCORRECTED, 0, &count));
        return write_number(value, count);
    case MIG_MODE:
    case MIG_MODE_PENDING:
        TRY(NVML(nvmlDeviceGetMigMode, gpu->device, &number, &pending));
        strcpy(value->text, (property == MIG_MODE ? number : pending) ? "Enabled" : "Disabled");
        return NVML_SUCCESS;
    }
    return NVML_NOT_SUPPORTED;
}

struct value read_property(const struct gpu *gpu, const char *name) {
    struct value value;
    bool known = read_value(gpu, find_column(name) - columns, &value) == NVML_SUCCESS;
    return known ? value : (struct value){"N/A"};
}

struct query {
    const struct column *columns[64];
    size_t count;
    bool csv, heading, units;
};

static bool parse_names(char *names, struct query *query) {
    for (const char *name; (name = strsep(&names, ",")) && query->count < LENGTH(query->columns);) {
        if (!(query->columns[query->count++] = find_column(name))) {
            printf("Field \"%s\" is not a valid field to query.\n", name);
            return false;
        }
    }
    return true;
}

static bool parse_format(char *format, struct query *query) {
    bool known = true;
    for (const char *word; (word = strsep(&format, ","));) {
        if (strcmp(word, "csv") == 0)
            query->csv = true;
        else if (strcmp(word, "noheader") == 0)
            query->heading = false;
        else if (strcmp(word, "nounits") == 0)
            query->units = false;
        else
            known = false;
    }
    if (!known || !query->csv)
        puts("--query-gpu needs --format=csv, which noheader and nounits may follow.");
    return known && query->csv;
}

static void print_cell(const struct query *query, const struct gpu *gpu,
                       const struct column *column) {
    struct value value;
    if (read_value(gpu, column - columns, &value) != NVML_SUCCESS)
        fputs("[N/A]", stdout);
    else if (query->units && column->unit[0])
        printf("%s %s", value.text, column->unit);
    else
        fputs(value.text, stdout);
}

int print_query(const struct gpus *gpus, char *names, char *format) {
    struct query query = {.heading = true, .units = true};
    if (!parse_names(names, &query) || !parse_format(format, &query))
        return WRONG_USE;
    for (size_t index = 0; query.heading && index < query.count; index++) {
        fputs(query.columns[index]->name, stdout);
        if (query.columns[index]->unit[0])
            printf(" [%s]", query.columns[index]->unit);
        fputs(index + 1 < query.count ? ", " : "\n", stdout);
    }
    FOR_EACH_GPU(gpu, gpus) {
        for (size_t index = 0; index < query.count; index++) {
            print_cell(&query, gpu, query.columns[index]);
            fputs(index + 1 < query.count ? ", " : "\n", stdout);
        }
    }
    return DONE;
}
