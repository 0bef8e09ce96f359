// `npu-smi info`: the table of chips and the table of processes, in each family's layout.
#include "dsmi/dsmi.h"
#include "npus.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define CELL_SIZE 96

// Widths. Those of cells include the space after the bar.
struct layout {
    int cells[3];
    int id, load, temperature; // the first fields within cells
    int version_column;
    const char *second_id;    // what stands beside the chip's id, if anything
    bool has_hbm, is_current; // old drivers show neither huge pages nor processes
};

static struct layout layout_of(unsigned pci_device) {
    switch (pci_device) {
    case ASCEND_310:
        return (struct layout){{19, 17, 40}, 8, 18, 0, 37, "Device", false, false};
    case ASCEND_310P:
        return (struct layout){{31, 17, 54}, 8, 13, 18, 49, "Device", false, true};
    case ASCEND_910C:
        return (struct layout){{27, 15, 52}, 6, 12, 18, 33, "Phy-ID", true, true};
    default:
        return (struct layout){{27, 15, 52}, 6, 12, 18, 33, "", true, true};
    }
}

struct text {
    char value[CELL_SIZE];
};

__attribute__((format(printf, 1, 2))) static struct text text(const char *format, ...) {
    struct text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.value, sizeof result.value, format, arguments);
    va_end(arguments);
    return result;
}

static int inner_width(const struct layout *layout) {
    return layout->cells[0] + layout->cells[1] + layout->cells[2] + 2;
}

// `joint` is what the rule has where cells meet.
static void print_rule(const struct layout *layout, char line, char joint) {
    for (int cell = 0; cell < 3; cell++) {
        putchar(cell == 0 ? '+' : joint);
        for (int column = 0; column < layout->cells[cell]; column++)
            putchar(line);
    }
    puts("+");
}

static void print_wide_row(const struct layout *layout, struct text content) {
    printf("| %-*s|\n", inner_width(layout) - 1, content.value);
}

// One of a chip's two rows, or of the two that name the columns.
struct row {
    struct text id, name, status, load, middle, last;
};

static void print_row(const struct layout *layout, struct row row) {
    struct text names = text("%-*s%s", layout->id, row.id.value, row.name.value);
    struct text figures = text("%-*s%-*s%s", layout->load, row.load.value, layout->temperature,
                               row.middle.value, layout->is_current ? row.last.value : "");
    printf("| %-*s| %-*s| %-*s|\n", layout->cells[0] - 1, names.value, layout->cells[1] - 1,
           row.status.value, layout->cells[2] - 1, figures.value);
}

static void print_heading(const struct layout *layout) {
    char version[64] = "NA";
    dcmi_get_driver_version(version, sizeof version);
    print_rule(layout, '-', '-');
    print_wide_row(layout, text("%-*sVersion: %s", layout->version_column,
                                text("npu-smi %s", version).value, version));
    print_rule(layout, '-', '+');
    print_row(
        layout,
        (struct row){
            {"NPU"}, {"Name"}, {"Health"}, {"Power(W)"}, {"Temp(C)"}, {"Hugepages-Usage(page)"}});
    print_row(layout, (struct row){{"Chip"},
                                   text("%s", layout->second_id),
                                   {"Bus-Id"},
                                   {"AICore(%)"},
                                   {"Memory-Usage(MB)"},
                                   text("%s", layout->has_hbm ? "HBM-Usage(MB)" : "")});
    print_rule(layout, '=', '+');
}

static struct text usage(int width, unsigned long long used, unsigned long long total) {
    return text("%-*llu/ %llu", width, used, total);
}

static struct text usage_of_kib(uint64_t used, uint64_t total) {
    return usage(5, used * KIB / MIB, total * KIB / MIB);
}

static struct text health_of(const struct npu *npu) {
    static const char *const names[] = {"OK", "Warning", "Alarm", "Critical"};
    unsigned health;
    bool known = dcmi_get_device_health(npu->card, npu->position, &health) == DCMI_OK &&
                 health < LENGTH(names);
    return text("%s", known ? names[health] : "UNKNOWN");
}

static struct text power_of(const struct npus *npus, const struct npu *npu) {
    int deciwatts;
    if (npus->pci_device == ASCEND_910C && npu->position > 0)
        return text("-");
    if (dcmi_get_device_power_info(npu->card, npu->position, &deciwatts) != DCMI_OK)
        return text("NA");
    return text("%d.%d", deciwatts / 10, deciwatts % 10);
}

static void print_chip(const struct layout *layout, const struct npus *npus,
                       const struct npu *npu) {
    struct dsmi_memory_info ddr = {0};
    struct dsmi_hbm_info hbm = {0};
    int celsius;
    unsigned load;
    dsmi_get_memory_info_v2(npu->logic_id, &ddr);
    dsmi_get_hbm_info(npu->logic_id, &hbm);
    bool has_celsius = dcmi_get_device_temperature(npu->card, npu->position, &celsius) == DCMI_OK;
    bool has_load = dcmi_get_device_utilization_rate(npu->card, npu->position, DCMI_USE_AI_CORE,
                                                     &load) == DCMI_OK;

    struct row upper = {
        .id = text("%d", npu->card),
        .name = text("%s", npu->name),
        .status = health_of(npu),
        .load = power_of(npus, npu),
        .middle = has_celsius ? text("%d", celsius) : text("NA"),
        .last = usage(layout->has_hbm ? 5 : 6, ddr.hugepages_total - ddr.hugepages_free,
                      ddr.hugepages_total),
    };
    struct row lower = {
        .id = text("%d", npu->position),
        .status = text("%s", npu->bus_id),
        .load = has_load ? text("%u", load) : text("NA"),
        .middle = usage_of_kib(ddr.memory_size - ddr.memory_available, ddr.memory_size),
    };
    if (layout->second_id[0])
        lower.name = text("%u", layout->has_hbm ? npu->physical_id : (unsigned)npu->logic_id);
    if (layout->has_hbm)
        lower.last = usage_of_kib(hbm.memory_usage, hbm.memory_size);
    print_row(layout, upper);
    print_row(layout, lower);
}

static void print_process_row(const struct layout *layout, struct text chip, struct text pid,
                              struct text name, struct text memory) {
    enum { NAME_WIDTH = 25 };
    printf("| %-*s| %-*s| %-*s| %-*s|\n", layout->cells[0] - 1, chip.value, layout->cells[1] - 1,
           pid.value, NAME_WIDTH, name.value, layout->cells[2] - NAME_WIDTH - 3, memory.value);
}

static struct text process_name(int pid) {
    struct text name = {""};
    FILE *file = fopen(text("/proc/%d/comm", pid).value, "r");
    if (file && fgets(name.value, sizeof name.value, file))
        name.value[strcspn(name.value, "\n")] = '\0';
    if (file)
        fclose(file);
    return name;
}

static int print_processes_of(const struct layout *layout, const struct npu *npu) {
    struct dcmi_proc_mem_info processes[DCMI_MAX_PROCESSES];
    int count = 0;
    dcmi_get_device_resource_info(npu->card, npu->position, processes, &count);
    for (const struct dcmi_proc_mem_info *process = processes; process < processes + count;
         process++)
        print_process_row(layout, text("%-8d%d", npu->card, npu->position),
                          text("%d", process->proc_id), process_name(process->proc_id),
                          text("%llu", (unsigned long long)(process->proc_mem_usage / MIB)));
    return count;
}

static void print_processes(const struct layout *layout, const struct npus *npus) {
    print_rule(layout, '-', '+');
    print_process_row(layout, text("NPU     Chip"), text("Process id"), text("Process name"),
                      text("Process memory(MB)"));
    print_rule(layout, '=', '+');
    int on_card = 0;
    FOR_EACH_NPU(npu, npus) {
        on_card += print_processes_of(layout, npu);
        if (!ends_card(npus, npu))
            continue;
        if (on_card == 0)
            print_wide_row(layout, text("No running processes found in NPU %d", npu->card));
        print_rule(layout, '=', '+');
        on_card = 0;
    }
}

int print_overview(const struct npus *npus) {
    struct layout layout = layout_of(npus->pci_device);
    print_heading(&layout);
    FOR_EACH_NPU(npu, npus) {
        print_chip(&layout, npus, npu);
        if (ends_card(npus, npu))
            print_rule(&layout, '=', '+');
        else
            print_rule(&layout, '-', layout.has_hbm ? '-' : '+');
    }
    if (layout.is_current)
        print_processes(&layout, npus);
    return DONE;
}
