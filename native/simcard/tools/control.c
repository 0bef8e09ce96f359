// simcard-control: reads the chips' accounts and flips their switches, from outside.
//
// It is a program and not a library because a process loses its own seats when it closes the
// shared file, and the Python that calls this may be a tenant too.
#include "core/faults.h"
#include "core/readings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define ASCEND_HEARTBEAT_LOST 0x40F84E00
#define XID_FALLEN_OFF_THE_BUS 79

enum { DONE, FAILED, WRONG_USE };

static void print_account(const struct chip *chip) {
    struct reading reading = chip_read(chip);
    printf("{\"index\":%d,\"uuid\":\"%s\",\"share_enabled\":%s,\"sampled_ns\":%" PRIu64
           ",\"processes\":[",
           chip->index, chip->uuid, chip_is_shared(chip) ? "true" : "false", reading.time);
    for (int number = 0; number < reading.process_count; number++) {
        const struct process_reading *process = &reading.processes[number];
        printf("%s{\"pid\":%d,\"container\":%" PRIu64 ",\"memory_bytes\":%" PRIu64
               ",\"peak_memory_bytes\":%" PRIu64 ",\"busy_ns\":%" PRIu64 "}",
               number ? "," : "", process->pid, process->container, process->memory,
               process->peak_memory, process->busy);
    }
    puts("]}");
}

static bool parse_number(const char *text, int base, uint32_t *number) {
    char *end;
    unsigned long long value = strtoull(text, &end, base);
    *number = value;
    return end != text && *end == '\0' && value <= UINT32_MAX;
}

static int flip(const struct chip *chip, const char *word) {
    bool ascend = strcmp(server.vendor, "ascend") == 0;
    uint32_t code = 0, loss = ascend ? ASCEND_HEARTBEAT_LOST : XID_FALLEN_OFF_THE_BUS;
    bool is_code = parse_number(word, ascend ? 16 : 10, &code) && code != 0;
    if (strcmp(word, "clear") == 0) {
        // Healing stands for a reset, after which the chip's counters start again.
        shared_chip(chip)->millijoules_at_reset += chip_read(chip).millijoules;
        chip_heal(chip);
    } else if (strcmp(word, "hang") == 0) {
        chip_hang(chip);
    } else if (strcmp(word, "lost") == 0 || (is_code && !ascend && code == loss)) {
        chip_lose(chip, loss);
    } else if (!is_code) {
        fprintf(stderr, "'%s' is not a fault; give %s, or lost, hang or clear\n", word,
                ascend ? "a code in hexadecimal, such as 80E01801" : "an Xid, such as 48");
        return WRONG_USE;
    } else if (!fault_raise(chip, code)) {
        fprintf(stderr, "chip %d has %d faults already; clear it first\n", chip->index, MAX_FAULTS);
        return FAILED;
    }
    return DONE;
}

static int fault(const char *chip_text, const char *word) {
    uint32_t index;
    if (!parse_number(chip_text, 10, &index) || index >= (uint32_t)server.chip_count) {
        fprintf(stderr, "there is no chip %s; this server has 0 to %d\n", chip_text,
                server.chip_count - 1);
        return WRONG_USE;
    }
    // Keeps other runs of this program out of the fault log, until this one ends.
    if (flock(openat(server.directory, "server", O_RDONLY), LOCK_EX) != 0) {
        perror("locking the simulated server");
        return FAILED;
    }
    return flip(&server.chips[index], word);
}

int main(int count, char **arguments) {
    bool wants_accounts = count == 3 && strcmp(arguments[2], "accounts") == 0;
    if (!wants_accounts && !(count == 5 && strcmp(arguments[2], "fault") == 0)) {
        fputs("usage: simcard-control STATE accounts | STATE fault CHIP CODE\n", stderr);
        return WRONG_USE;
    }
    if (!server_open(arguments[1])) {
        fprintf(stderr, "%s holds no simulated server\n", arguments[1]);
        return FAILED;
    }
    if (!wants_accounts)
        return fault(arguments[3], arguments[4]);
    for (int index = 0; index < server.chip_count; index++)
        print_account(&server.chips[index]);
    return DONE;
}
