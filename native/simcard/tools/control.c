// simcard-control: reads the chips' accounts and flips their switches, from outside.
//
// It is a program and not a library because a process loses its own seats when it closes the
// shared file, and the Python that calls this may be a tenant too.
#include "core/faults.h"
#include "core/partitions.h"
#include "core/readings.h"
#include "core/resets.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ASCEND_HEARTBEAT_LOST 0x40F84E00
#define XID_FALLEN_OFF_THE_BUS 79

enum { DONE, FAILED, WRONG_USE };

static const char *truth(bool value) {
    return value ? "true" : "false";
}

static void print_processes(const struct reading *reading) {
    fputs("\"processes\":[", stdout);
    for (int number = 0; number < reading->process_count; number++) {
        const struct process_reading *process = &reading->processes[number];
        printf("%s{\"pid\":%d,\"container\":%" PRIu64 ",\"memory_bytes\":%" PRIu64
               ",\"peak_memory_bytes\":%" PRIu64 ",\"busy_ns\":%" PRIu64 "}",
               number ? "," : "", process->pid, process->container, process->memory,
               process->peak_memory, process->busy);
    }
    putchar(']');
}

static void print_partition(const struct chip *part) {
    const struct partition *record = record_of(part);
    struct reading reading = chip_read(part);
    printf("{\"slot\":%d,\"serial\":%u,\"template\":\"%s\",\"memory_bytes\":%" PRIu64
           ",\"uuids\":[",
           is_ascend() ? vnpu_id(part, part->slot) : (int)record->start, part->serial, record->name,
           reading.memory_total);
    for (int compute = 0, printed = 0; compute < MAX_COMPUTES; compute++) {
        const struct chip *device = partition_at(part, part->slot, compute);
        if (device)
            printf("%s\"%s\"", printed++ ? "," : "", device->uuid);
    }
    fputs("],", stdout);
    print_processes(&reading);
    putchar('}');
}

static void print_account(const struct chip *chip) {
    struct reading reading = chip_read(chip);
    printf("{\"index\":%d,\"uuid\":\"%s\",\"share_enabled\":%s,\"mig_mode\":%s,\"resets\":%u"
           ",\"sampled_ns\":%" PRIu64 ",\"partitions\":[",
           chip->index, chip->uuid, truth(chip_is_shared(chip)), truth(division_of(chip)->mig_mode),
           division_of(chip)->resets, reading.time);
    for (int slot = 0, printed = 0; slot < MAX_PARTITIONS; slot++) {
        const struct chip *part = partition_at(chip, slot, NO_COMPUTE);
        if (part) {
            fputs(printed++ ? "," : "", stdout);
            print_partition(part);
        }
    }
    fputs("],", stdout);
    print_processes(&reading);
    puts("}");
}

static bool parse_number(const char *text, int base, uint32_t *number) {
    char *end;
    unsigned long long value = strtoull(text, &end, base);
    *number = value;
    return end != text && *end == '\0' && value <= UINT32_MAX;
}

static int flip(const struct chip *chip, const char *word) {
    bool ascend = is_ascend();
    uint32_t code = 0, loss = ascend ? ASCEND_HEARTBEAT_LOST : XID_FALLEN_OFF_THE_BUS;
    bool is_code = parse_number(word, ascend ? 16 : 10, &code) && code != 0;
    if (strcmp(word, "clear") == 0) {
        // Healing stands for a reset, after which the chip's counters start again.
        shared_chip(chip)->millijoules_at_reset += chip_read(chip).millijoules;
        chip_heal(chip);
    } else if (strcmp(word, "absent") == 0 || strcmp(word, "present") == 0) {
        division_of(chip)->absent = strcmp(word, "absent") == 0;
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
    LOCK_SERVER();
    return flip(&server.chips[index], word);
}

static int run(int count, char **words) {
    if (count == 3 && strcmp(words[0], "fault") == 0)
        return fault(words[1], words[2]);
    if (count == 1 && strcmp(words[0], "accounts") == 0) {
        for (int index = 0; index < server.chip_count; index++)
            print_account(&server.chips[index]);
    } else if (count == 1 && strcmp(words[0], "reboot") == 0) {
        LOCK_SERVER();
        server_reboot();
    } else if (count == 1 && strcmp(words[0], "new-driver") == 0) {
        shared->driver_changes++;
    } else {
        fputs("usage: simcard-control STATE accounts | reboot | new-driver | fault CHIP CODE\n",
              stderr);
        return WRONG_USE;
    }
    return DONE;
}

int main(int count, char **arguments) {
    if (count > 2 && !server_open(arguments[1])) {
        fprintf(stderr, "%s holds no simulated server\n", arguments[1]);
        return FAILED;
    }
    return run(count - 2, arguments + 2);
}
