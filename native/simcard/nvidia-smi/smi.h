// nvidia-smi. Like the real one it loads NVML at run time and finds each call with dlsym.
#pragma once

#include "core/basics.h"
#include "nvml/nvml.h"

#define MAX_GPUS 64

// The real tool's exit statuses.
enum exit_status {
    DONE = 0,
    WRONG_USE = 2,
    NOT_FOUND = 6,
    NO_DRIVER = 9,
    NO_LIBRARY = 12,
    NO_FUNCTION = 13,
    GPU_LOST = 15,
    OTHER_ERROR = 255
};

// Exits if the library lacks the call.
void *find_call(const char *name);
#define NVML(name, ...) ((__typeof__(name) *)find_call(#name))(__VA_ARGS__)

struct gpu {
    unsigned index;
    nvml_device device;
};

struct gpus {
    unsigned count;
    struct gpu items[MAX_GPUS];
};

#define FOR_EACH_GPU(name, list)                                                                   \
    for (const struct gpu *name = (list)->items; name < (list)->items + (list)->count; name++)

// A property, by its name in --query-gpu, as text without its unit. "N/A" if the GPU lacks it.
struct value {
    char text[96];
};
struct value read_property(const struct gpu *gpu, const char *name);

int print_query(const struct gpus *gpus, char *names, char *format);
int print_overview(const struct gpus *gpus);
int print_topology(const struct gpus *gpus);

struct mig_command {
    const char *action, *profiles, *instance;
    bool with_compute;
};
bool parse_mig(int count, char **arguments, struct mig_command *command, char **gpu_id);
int run_mig(const struct gpus *gpus, const struct mig_command *command);
int set_mig_mode(const struct gpus *gpus, unsigned mode);
int reset_gpus(const struct gpus *gpus);
void print_mig_devices(const struct gpu *gpu);
