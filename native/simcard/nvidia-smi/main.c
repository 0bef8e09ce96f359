#include "smi.h"

#include <dlfcn.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct command {
    bool list, topology, reset;
    char *query, *format, *id, *mig_mode;
    struct mig_command mig;
};

static void *library;

void *find_call(const char *name) {
    void *call = dlsym(library, name);
    if (!call) {
        printf("The NVML library has no function %s.\n", name);
        exit(NO_FUNCTION);
    }
    return call;
}

static bool parse(int count, char **arguments, struct command *command) {
    static const struct option options[] = {
        {"list-gpus", no_argument, NULL, 'L'},
        {"id", required_argument, NULL, 'i'},
        {"query-gpu", required_argument, NULL, 'q'},
        {"format", required_argument, NULL, 'f'},
        {"gpu-reset", no_argument, NULL, 'r'},
        {"mig", required_argument, NULL, 'm'},
        {0},
    };
    if (count > 1 && strcmp(arguments[1], "mig") == 0)
        return parse_mig(count - 1, arguments + 1, &command->mig, &command->id);
    if (count == 3 && strcmp(arguments[1], "topo") == 0) {
        command->topology = true;
        return strcmp(arguments[2], "-m") == 0 || strcmp(arguments[2], "--matrix") == 0;
    }
    for (int option; (option = getopt_long_only(count, arguments, "Lri:", options, NULL)) != -1;) {
        if (option == 'L')
            command->list = true;
        else if (option == 'i')
            command->id = optarg;
        else if (option == 'q')
            command->query = optarg;
        else if (option == 'f')
            command->format = optarg;
        else if (option == 'r')
            command->reset = true;
        else if (option == 'm' && (strcmp(optarg, "0") == 0 || strcmp(optarg, "1") == 0))
            command->mig_mode = optarg;
        else
            return false;
    }
    return optind == count;
}

static int start(void) {
    if (!(library = dlopen("libnvidia-ml.so.1", RTLD_NOW))) {
        puts("NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.");
        return NO_LIBRARY;
    }
    int status = NVML(nvmlInit_v2, );
    if (status == NVML_DRIVER_MISMATCH) {
        printf("Failed to initialize NVML: %s\n", NVML(nvmlErrorString, status));
        return status;
    }
    if (status != NVML_SUCCESS) {
        puts("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.");
        return NO_DRIVER;
    }
    return DONE;
}

static bool is_known_as(const struct gpu *gpu, const char *id) {
    return strcmp(read_property(gpu, "index").text, id) == 0 ||
           strcmp(read_property(gpu, "uuid").text, id) == 0 ||
           strcasecmp(read_property(gpu, "pci.bus_id").text, id) == 0;
}

static bool is_among(const struct gpu *gpu, const char *ids) {
    char id[128];
    for (int length; sscanf(ids, "%127[^,]%n", id, &length) == 1; ids += strspn(ids, ",")) {
        if (is_known_as(gpu, id))
            return true;
        ids += length;
    }
    return false;
}

// Leaves out, and reports, the GPUs that do not answer.
static int find_gpus(const char *id, struct gpus *gpus) {
    int outcome = DONE;
    unsigned count = 0;
    NVML(nvmlDeviceGetCount_v2, &count);
    for (struct gpu gpu = {0}; gpu.index < smaller(count, MAX_GPUS); gpu.index++) {
        int status = NVML(nvmlDeviceGetHandleByIndex_v2, gpu.index, &gpu.device);
        if (status != NVML_SUCCESS) {
            printf("Unable to determine the device handle for GPU%u: %s\n", gpu.index,
                   NVML(nvmlErrorString, status));
            outcome = GPU_LOST;
        } else if (!id || is_among(&gpu, id)) {
            gpus->items[gpus->count++] = gpu;
        }
    }
    return outcome;
}

static int run(const struct command *command, const struct gpus *gpus) {
    if (gpus->count == 0) {
        puts("No devices were found");
        return NOT_FOUND;
    }
    if (command->topology)
        return print_topology(gpus);
    if (command->reset)
        return reset_gpus(gpus);
    if (command->mig_mode)
        return set_mig_mode(gpus, atoi(command->mig_mode));
    if (command->mig.action)
        return run_mig(gpus, &command->mig);
    if (command->query)
        return print_query(gpus, command->query, command->format);
    if (!command->list)
        return print_overview(gpus);
    FOR_EACH_GPU(gpu, gpus) {
        printf("GPU %u: %s (UUID: %s)\n", gpu->index, read_property(gpu, "name").text,
               read_property(gpu, "uuid").text);
        print_mig_devices(gpu);
    }
    return DONE;
}

int main(int count, char **arguments) {
    struct command command = {0};
    if (!parse(count, arguments, &command)) {
        fputs(
            "The simulated nvidia-smi has these commands:\n"
            "  nvidia-smi [-i GPU] [-L | --query-gpu=FIELD,... --format=csv[,noheader][,nounits]]\n"
            "  nvidia-smi topo -m\n"
            "  nvidia-smi [-i GPU] --gpu-reset | -mig 0|1\n"
            "  nvidia-smi mig [-i GPU] -lgip | -lgi | -cgi PROFILE[:START],... [-C]\n"
            "  nvidia-smi mig [-i GPU] [-gi ID] -cci [PROFILE_ID,...] | -dci | -dgi\n",
            stderr);
        return WRONG_USE;
    }
    TRY(start());
    struct gpus gpus = {0};
    int outcome = find_gpus(command.id, &gpus);
    TRY(run(&command, &gpus));
    return outcome;
}
