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
    "  work SECONDS            the same, with a kernel that runs on either vendor's real cards\n"
    "  libraries               name the vendor's libraries that do not load\n"
    "  wait                    go on at a line on standard input, or at its end\n"
    "  hold                    keep everything until SIGTERM\n";

enum { STEADY_KERNEL_US = 1000, MOST_NUMBERS = 2 };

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

/* Every step has the same parameters, whether it needs them or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void info(struct probe *probe, const int *none) {
    size_t free = 0, total = 0;
    int code = probe->failure ? probe->failure : probe->vendor->memory(&free, &total);
    printf("{\"step\":\"info\",\"devices\":%d,\"total_mib\":%zu,\"free_mib\":%zu", probe->devices,
           total >> 20, free >> 20);
    if (code != 0 && probe->devices > 0) {
        printf(",\"code\":%d", code);
    }
    puts("}");
}

static void alloc(struct probe *probe, const int *mib) {
    printf("{\"step\":\"alloc\",\"mib\":%d,\"code\":%d}\n", *mib, take(probe, *mib));
}

static void fill(struct probe *probe, const int *mib) {
    size_t allocated = 0;
    int code;
    while ((code = take(probe, *mib)) == 0) {
        allocated += *mib;
    }
    printf("{\"step\":\"fill\",\"allocated_mib\":%zu,\"code\":%d}\n", allocated, code);
}

static void free_all(struct probe *probe, const int *none) {
    int first_failure = 0;
    for (struct allocation *allocation; (allocation = probe->latest); free(allocation)) {
        int code = probe->vendor->release(allocation->pointer);
        first_failure = first_failure ? first_failure : code;
        probe->latest = allocation->earlier;
    }
    printf("{\"step\":\"free\",\"code\":%d}\n", first_failure);
}

static void report_load(const char *step, struct probe *probe, const struct kernel *kernel,
                        int seconds, int kernel_us) {
    struct load load = {.code = probe->failure};
    if (load.code == 0) {
        load = load_card(probe->vendor, kernel, seconds, kernel_us);
    }
    printf("{\"step\":\"%s\",\"launches\":%lu,\"seconds\":%.6f,\"code\":%d}\n", step, load.launches,
           load.seconds, load.code);
}

static void busy(struct probe *probe, const int *numbers) {
    report_load("busy", probe, &probe->vendor->timed, numbers[0], numbers[1]);
}

static void work(struct probe *probe, const int *seconds) {
    report_load("work", probe, &probe->vendor->steady, *seconds, STEADY_KERNEL_US);
}

static void libraries(struct probe *probe, const int *none) {
    const char *separator = "";
    printf("{\"step\":\"libraries\",\"missing\":[");
    for (const char *const *name = probe->vendor->libraries; *name; name++) {
        if (!dlopen(*name, RTLD_LAZY)) {
            printf("%s\"%s\"", separator, *name);
            separator = ",";
        }
    }
    puts("]}");
}

static void wait_for_line(struct probe *probe, const int *none) {
    puts("{\"step\":\"wait\"}");
    for (int next = 0; next != '\n' && next != EOF;) {
        next = getchar();
    }
}

static void leave(int signal_number) {
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

static void hold(struct probe *probe, const int *none) {
    /* A container's first process gets no signal that it has no handler for. */
    signal(SIGTERM, leave);
    puts("{\"step\":\"hold\"}");
    for (;;) {
        pause();
    }
}

static const struct step {
    const char *name;
    void (*run)(struct probe *probe, const int *numbers);
    const char *numbers[MOST_NUMBERS]; /* what each one is */
} STEPS[] = {
    {"info", info, {NULL}},
    {"alloc", alloc, {"a size in MiB"}},
    {"fill", fill, {"a size in MiB"}},
    {"free", free_all, {NULL}},
    {"busy", busy, {"whole seconds", "whole microseconds"}},
    {"work", work, {"whole seconds"}},
    {"libraries", libraries, {NULL}},
    {"wait", wait_for_line, {NULL}},
    {"hold", hold, {NULL}},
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
        int numbers[MOST_NUMBERS];
        for (int i = 0; i < MOST_NUMBERS && step->numbers[i]; i++) {
            numbers[i] = number(*words++, 1, step->numbers[i]);
        }
        if (probe) {
            step->run(probe, numbers);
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
