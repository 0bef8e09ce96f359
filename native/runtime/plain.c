#include "plain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bypass.h"
#include "cdi.h"
#include "files.h"
#include "places.h"
#include "report.h"

/* Docker adds a hook of this name for --gpus. Where NVIDIA's is absent, setup writes a stand-in. */
#define GPUS_HOOK "nvidia-container-runtime-hook"
#define STAND_IN_HOOK "/usr/local/bin/" GPUS_HOOK
#define REAL_HOOK "/usr/bin/" GPUS_HOOK

/* The last definition, unless it names nothing. */
static char *wish(const struct json *config, const char *prefix) {
    const struct json *environment = json_get(json_get(config, "process"), "env");
    for (size_t i = json_length(environment); i-- > 0;) {
        const char *entry = json_at(environment, i)->string;
        if (entry && strncmp(entry, prefix, strlen(prefix)) == 0) {
            const char *value = entry + strlen(prefix);
            return *value && strcmp(value, "void") != 0 ? formatted("%s", entry) : NULL;
        }
    }
    return NULL;
}

/* Drops the stand-in, and says whether a hook of NVIDIA's own will bring the GPUs. */
static bool leaves_gpus_to_a_hook(struct json *config) {
    struct json *hooks = json_get(json_get(config, "hooks"), "prestart");
    for (size_t i = 0; i < json_length(hooks); i++) {
        const char *path = json_get_string(json_at(hooks, i), "path");
        if (path && strstr(path, GPUS_HOOK)) {
            if (strcmp(path, STAND_IN_HOOK) != 0 || access(REAL_HOOK, X_OK) == 0) {
                return true;
            }
            json_remove(hooks, i);
            break;
        }
    }
    return false;
}

static const char *last_line(struct text output) {
    while (output.length > 0 && output.bytes[output.length - 1] == '\n') {
        output.bytes[--output.length] = '\0';
    }
    const char *newline = memrchr(output.bytes, '\n', output.length);
    return newline ? newline + 1 : output.bytes;
}

/* Our standard streams are the container's, so the helper gets none of them. */
static void run_helper(char **command) {
    int ends[2], status;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        fail("cannot start %s: %s", command[0], strerror(errno));
    }
    if (child == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execv(command[0], command);
        dprintf(STDERR_FILENO, "cannot run %s: %s\n", command[0], strerror(errno));
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    struct text output = read_descriptor(ends[0], command[0]);
    close(ends[0]);
    if (waitpid(child, &status, 0) != child || status != 0) {
        fail("cannot give the container its cards: %s",
             output.bytes && output.length ? last_line(output) : "the driver's library crashed");
    }
}

bool offer_cards(struct json *config, const char *bundle, const char *next_runtime) {
    char *helper = formatted("%s/plain-cards", settings_directory());
    if (is_of_a_pod(config) || access(helper, F_OK) != 0) {
        return false;
    }
    const char *slash = strrchr(next_runtime, '/'), *next = slash ? slash + 1 : next_runtime;
    char *spec = formatted("%s/kubexpu-cards.json", bundle);
    char *command[5] = {helper, spec}, **end = command + 2;
    char *gpus = wish(config, "NVIDIA_VISIBLE_DEVICES=");
    if (gpus && !strstr(next, "nvidia") && !leaves_gpus_to_a_hook(config)) {
        *end++ = gpus;
    }
    if (!strstr(next, "ascend")) {
        *end = wish(config, "ASCEND_VISIBLE_DEVICES=");
    }
    if (!command[2]) {
        return false;
    }
    run_helper(command);
    if (access(spec, F_OK) == 0) {
        cdi_apply(spec, config);
        unlink(spec);
    }
    return true;
}
