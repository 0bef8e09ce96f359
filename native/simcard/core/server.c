// Finds the state directory and reads the description that install() wrote there.
#include "server.h"
#include "shared.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct server server;

struct field {
    const char *name;
    size_t offset;
    size_t text_size; // 0 for a number
};

#define NUMBER(type, name) {#name, offsetof(struct type, name), 0}
#define TEXT(type, name) {#name, offsetof(struct type, name), sizeof(((struct type *)0)->name)}

static const struct field server_fields[] = {
    TEXT(server, vendor),          TEXT(server, chip_name),
    TEXT(server, npu_name),        TEXT(server, soc_name),
    TEXT(server, board_name),      TEXT(server, driver_version),
    TEXT(server, features),        NUMBER(server, major),
    NUMBER(server, plain),         NUMBER(server, serial),
    NUMBER(server, pci_vendor),    NUMBER(server, pci_device),
    NUMBER(server, board_id),      NUMBER(server, mainboard_id),
    NUMBER(server, cuda_version),  NUMBER(server, compute_major),
    NUMBER(server, compute_minor), NUMBER(server, cores),
    NUMBER(server, core_mhz),      NUMBER(server, memory_mhz),
    NUMBER(server, idle_watts),    NUMBER(server, peak_watts),
    NUMBER(server, context_mib),   NUMBER(server, ai_cpus),
    TEXT(server, templates),       {0},
};

static const struct field chip_fields[] = {
    NUMBER(chip, index),        NUMBER(chip, card),   NUMBER(chip, position),
    NUMBER(chip, minor),        NUMBER(chip, bus),    NUMBER(chip, numa),
    NUMBER(chip, pcie_switch),  NUMBER(chip, fabric), NUMBER(chip, memory_mib),
    NUMBER(chip, reserved_mib), TEXT(chip, uuid),     TEXT(chip, cpus),
    TEXT(chip, address),        TEXT(chip, nvlinks),  {0},
};

static void assign(void *record, const struct field *fields, const char *name, const char *value) {
    for (const struct field *field = fields; field->name; field++) {
        if (strcmp(field->name, name) != 0)
            continue;
        void *target = (char *)record + field->offset;
        if (field->text_size)
            snprintf(target, field->text_size, "%s", value);
        else
            *(int *)target = atoi(value);
    }
}

// Lines are `name=value`. A line `[chip]` starts the next chip.
static bool read_description(void) {
    int descriptor = openat(server.directory, "server", O_RDONLY | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file)
        return false;
    struct chip *chip = NULL;
    char line[512];
    server.chip_count = 0;
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *value = line;
        const char *name = strsep(&value, "=");
        if (strcmp(name, "[chip]") == 0 && server.chip_count < MAX_CHIPS)
            chip = &server.chips[server.chip_count++];
        else if (value && chip)
            assign(chip, chip_fields, name, value);
        else if (value)
            assign(&server, server_fields, name, value);
    }
    fclose(file);
    for (int index = 0; index < server.chip_count; index++)
        server.chips[index].cores = server.cores;
    return server.chip_count > 0;
}

bool server_open(const char *state_directory) {
    server.directory = open(state_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (server.directory < 0)
        return false;
    if (read_description() && shared_map())
        return true;
    close(server.directory);
    return false;
}

static bool open_beside_library(void) {
    Dl_info library;
    const char *slash = dladdr(&server, &library) ? strrchr(library.dli_fname, '/') : NULL;
    if (!slash)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/.simcard", (int)(slash - library.dli_fname),
             library.dli_fname);
    return server_open(path);
}

bool server_find(const char *vendor) {
    static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&finding);
    bool found = shared || open_beside_library() || server_open("/.simcard");
    pthread_mutex_unlock(&finding);
    return found && strcmp(server.vendor, vendor) == 0;
}

bool server_has(const char *feature) {
    size_t length = strlen(feature);
    for (const char *word = server.features; *word; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if (word_length == length && strncmp(word, feature, length) == 0)
            return true;
        word += word_length;
    }
    return false;
}

bool is_ascend(void) {
    return strcmp(server.vendor, "ascend") == 0;
}

int lock_server(void) {
    int lock = openat(server.directory, ".", O_RDONLY | O_CLOEXEC);
    while (flock(lock, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return lock;
}

// A child that was forked meanwhile has the descriptor too, so closing is not enough.
void unlock_server(int *lock) {
    flock(*lock, LOCK_UN);
    close(*lock);
}
