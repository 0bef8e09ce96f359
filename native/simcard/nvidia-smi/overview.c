// What nvidia-smi prints with no arguments, in the layout of drivers 550 and later.
#include "smi.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PROCESSES 128
#define NAME_WIDTH 27

// clang-format off
static const char outer_rule[] =
    "+-----------------------------------------------------------------------------------------+";
static const char inner_rule[] =
    "+-----------------------------------------+------------------------+----------------------+";
static const char gpu_heading[] =
    "| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |\n"
    "| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |\n"
    "|                                         |                        |               MIG M. |\n"
    "|=========================================+========================+======================|";
static const char process_heading[] =
    "| Processes:                                                                              |\n"
    "|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |\n"
    "|        ID   ID                                                               Usage      |\n"
    "|=========================================================================================|";
// clang-format on

static void print_banner(void) {
    char date[64], driver[80] = "N/A";
    int cuda = 0;
    strftime(date, sizeof date, "%a %b %e %T %Y", localtime(&(time_t){time(NULL)}));
    NVML(nvmlSystemGetDriverVersion, driver, sizeof driver);
    NVML(nvmlSystemGetCudaDriverVersion, &cuda);
    printf("%s\n%s\n", date, outer_rule);
    printf("| NVIDIA-SMI %-23sDriver Version: %-15sCUDA Version: %2d.%-6d|\n", driver, driver,
           cuda / 1000, cuda % 1000 / 10);
    printf("%s\n%s\n", inner_rule, gpu_heading);
}

// A whole number with its unit attached.
static struct value figure(const struct gpu *gpu, const char *name, const char *unit) {
    struct value value = read_property(gpu, name);
    if (strcmp(value.text, "N/A") != 0)
        snprintf(value.text, sizeof value.text, "%ld%s", atol(value.text), unit);
    return value;
}

static void print_gpu(const struct gpu *gpu) {
    struct value name = read_property(gpu, "name");
    if (strlen(name.text) > NAME_WIDTH)
        strcpy(name.text + NAME_WIDTH - strlen("..."), "...");
    printf("| %3u  %-*s    On  | %18s Off | %20s |\n", gpu->index, NAME_WIDTH, name.text,
           read_property(gpu, "pci.bus_id").text,
           read_property(gpu, "ecc.errors.uncorrected.volatile.total").text);
    printf("|%4s %5s    P0 %15s / %5s | %10s / %9s | %7s %12s |\n",
           figure(gpu, "fan.speed", "%").text, figure(gpu, "temperature.gpu", "C").text,
           figure(gpu, "power.draw", "W").text, figure(gpu, "power.limit", "W").text,
           figure(gpu, "memory.used", "MiB").text, figure(gpu, "memory.total", "MiB").text,
           figure(gpu, "utilization.gpu", "%").text, "Default");
    printf("|%41s|%24s|%21s |\n%s\n", "", "", read_property(gpu, "mig.mode.current").text,
           inner_rule);
}

static unsigned print_processes_of(const struct gpu *gpu) {
    struct nvml_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (NVML(nvmlDeviceGetComputeRunningProcesses_v3, gpu->device, &count, processes) !=
        NVML_SUCCESS)
        return 0;
    for (const struct nvml_process *process = processes; process < processes + count; process++) {
        char name[256] = "-";
        NVML(nvmlSystemGetProcessName, process->pid, name, sizeof name);
        // A long path keeps its end.
        size_t surplus = strlen(name) > 36 ? strlen(name) - 36 : 0;
        printf("| %4u   N/A  N/A %15u      C   %-36s %6lluMiB |\n", gpu->index, process->pid,
               name + surplus, (unsigned long long)(process->used_memory / MIB));
    }
    return count;
}

int print_overview(const struct gpus *gpus) {
    print_banner();
    FOR_EACH_GPU(gpu, gpus) {
        print_gpu(gpu);
    }
    printf("\n%s\n%s\n", outer_rule, process_heading);
    unsigned count = 0;
    FOR_EACH_GPU(gpu, gpus) {
        count += print_processes_of(gpu);
    }
    if (count == 0)
        printf("|  %-87s|\n", "No running processes found");
    puts(outer_rule);
    return DONE;
}
