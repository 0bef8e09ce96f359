/* Shows what a tenant sees of its card and how much of it it can take, one JSON line a step. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "load.h"
#include "probe.h"

static const char USAGE[] =
    "usage: cardprobe ascend|nvidia [--device N] STEP...\n"
    "  info                    count the cards and read this one's memory\n"
    "  alloc MIB               allocate once\n"
    "  fill MIB                allocate chunks of this size until refused\n"
    "  free                    free everything\n"
    "  busy SECONDS KERNEL_US  launch kernels of this length for that long\n"
    "  hold                    keep everything until SIGTERM\n";

struct allocation {
    void *pointer;
    struct allocation *earlier;
};

struct probe {
    const struct vendor *vendor;
    int devices;
    int failure; /* why the card could not be opened; every step then reports it */
    struct allocation *latest;
};

static int take(struct probe *probe, size_t mib) {
    void *pointer;
    int code = probe->failure ? probe->failure : probe->vendor->allocate(&pointer, mib << 20);
    if (code == 0) {
        struct allocation *allocation = malloc(sizeof *allocation);
        if (!allocation) {
            perror("cardprobe");
            exit(EXIT_FAILURE);
        }
        *allocation = (struct allocation){pointer, probe->latest};
        probe->latest = allocation;
    }
    return code;
}

static void info(struct probe *probe) {
    size_t free = 0, total = 0;
    int code = probe->failure ? probe->failure : probe->vendor->memory(&free, &total);
    printf("{\"step\":\"info\",\"devices\":%d,\"total_mib\":%zu,\"free_mib\":%zu", probe->devices,
           total >> 20, free >> 20);
    if (code != 0 && probe->devices > 0) {
        printf(",\"code\":%d", code);
    }
    puts("}");
}

static void alloc(struct probe *probe, size_t mib) {
    printf("{\"step\":\"alloc\",\"mib\":%zu,\"code\":%d}\n", mib, take(probe, mib));
}

static void fill(struct probe *probe, size_t mib) {
    size_t allocated = 0;
    int code;
    while ((code = take(probe, mib)) == 0) {
        allocated += mib;
    }
    printf("{\"step\":\"fill\",\"allocated_mib\":%zu,\"code\":%d}\n", allocated, code);
}

static void free_all(struct probe *probe) {
    int first_failure = 0;
    for (struct allocation *allocation; (allocation = probe->latest); free(allocation)) {
        int code = probe->vendor->release(allocation->pointer);
        first_failure = first_failure ? first_failure : code;
        probe->latest = allocation->earlier;
    }
    printf("{\"step\":\"free\",\"code\":%d}\n", first_failure);
}

static void busy(struct probe *probe, int seconds, int kernel_us) {
    struct load load = {.code = probe->failure};
    if (load.code == 0) {
        load = load_with_spins(probe->vendor, seconds, kernel_us);
    }
    printf("{\"step\":\"busy\",\"launches\":%lu,\"seconds\":%.6f,\"code\":%d}\n", load.launches,
           load.seconds, load.code);
}

static void leave(int signal_number) {
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

static void hold(struct probe *probe) {
    (void)probe;
    /* A container's first process gets no signal that it has no handler for. */
    signal(SIGTERM, leave);
    puts("{\"step\":\"hold\"}");
    for (;;) {
        pause();
    }
}

static const struct step {
    const char *name;
    void (*run)(struct probe *probe);
    void (*run_with_size)(struct probe *probe, size_t mib);
    void (*run_with_times)(struct probe *probe, int seconds, int kernel_us);
} STEPS[] = {
    {"info", .run = info},     {"alloc", .run_with_size = alloc}, {"fill", .run_with_size = fill},
    {"free", .run = free_all}, {"busy", .run_with_times = busy},  {"hold", .run = hold},
};

static _Noreturn void wrong_use(const char *expected, const char *found) {
    fprintf(stderr, "cardprobe: expected %s, not %s\n%s", expected, found ? found : "the end",
            USAGE);
    exit(2);
}

static int number(const char *word, int least, const char *expected) {
    char *end = NULL;
    long value = word && *word ? strtol(word, &end, 10) : -1;
    if (value < least || value > INT_MAX || *end) {
        wrong_use(expected, word);
    }
    return (int)value;
}

static const struct step *find_step(const char *word) {
    for (size_t i = 0; word && i < sizeof STEPS / sizeof *STEPS; i++) {
        if (strcmp(STEPS[i].name, word) == 0) {
            return &STEPS[i];
        }
    }
    wrong_use("a step", word);
}

static const struct vendor *find_vendor(const char *word) {
    const struct vendor *vendor = word && strcmp(word, ASCEND.name) == 0 ? &ASCEND : &NVIDIA;
    if (!word || strcmp(word, vendor->name) != 0) {
        wrong_use("ascend or nvidia", word);
    }
    return vendor;
}

/* Without a probe, only checks the words. */
static void run_steps(struct probe *probe, char **words) {
    do {
        const struct step *step = find_step(*words++);
        int mib = step->run_with_size ? number(*words++, 1, "a size in MiB") : 0;
        int seconds = step->run_with_times ? number(*words++, 1, "whole seconds") : 0;
        int kernel_us = step->run_with_times ? number(*words++, 1, "whole microseconds") : 0;
        if (probe && step->run) {
            step->run(probe);
        } else if (probe && step->run_with_size) {
            step->run_with_size(probe, (size_t)mib);
        } else if (probe) {
            step->run_with_times(probe, seconds, kernel_us);
        }
    } while (*words);
}

int main(int argc, char **argv) {
    struct probe probe = {.vendor = find_vendor(argc > 1 ? argv[1] : NULL)};
    char **words = argv + 2;
    int device = 0;
    if (*words && strcmp(*words, "--device") == 0) {
        device = number(words[1], 0, "a device's number");
        words += 2;
    }
    run_steps(NULL, words);

    probe.failure = probe.vendor->start(&probe.devices);
    if (!probe.failure) {
        probe.failure = probe.vendor->select(device);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    run_steps(&probe, words);
    return EXIT_SUCCESS;
}
