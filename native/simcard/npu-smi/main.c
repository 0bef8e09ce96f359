#include "npus.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct command {
    const char *verb, *type;
    char listing; // 'l', 'm', or 0 for neither
    int card, position, value;
};

static int print_usage(void) {
    fputs("The simulated npu-smi has these commands:\n"
          "  npu-smi info [-l | -m]\n"
          "  npu-smi info -t topo\n"
          "  npu-smi info -t device-share [-i CARD [-c CHIP]]\n"
          "  npu-smi set -t device-share -i CARD [-c CHIP] -d 0|1\n",
          stderr);
    return WRONG_USE;
}

static bool parse_number(const char *text, int *number) {
    char *end;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return end != text && *end == '\0' && value >= 0 && value <= INT_MAX;
}

static bool parse(int count, char **arguments, struct command *command) {
    *command = (struct command){arguments[1], "", 0, EVERY, EVERY, -1};
    if (count < 2)
        return false;
    optind = 2;
    for (int option; (option = getopt(count, arguments, "lmt:i:c:d:")) != -1;) {
        int *number = option == 'i'   ? &command->card
                      : option == 'c' ? &command->position
                                      : &command->value;
        if (option == 'l' || option == 'm')
            command->listing = option;
        else if (option == 't')
            command->type = optarg;
        else if (option == '?' || !parse_number(optarg, number))
            return false;
    }
    return optind == count;
}

static bool is(const struct command *command, const char *verb, const char *type) {
    return strcmp(command->verb, verb) == 0 && strcmp(command->type, type) == 0;
}

static int run(const struct command *command, const struct npus *npus) {
    if (is(command, "info", "") && command->listing)
        return command->listing == 'l' ? print_card_list(npus) : print_mapping(npus);
    if (is(command, "info", ""))
        return print_overview(npus);
    if (is(command, "info", "topo"))
        return print_topology(npus);
    if (is(command, "info", "device-share"))
        return print_sharing(npus);
    if (is(command, "set", "device-share") && command->card != EVERY &&
        (command->value == 0 || command->value == 1))
        return set_sharing(npus, command->value);
    return print_usage();
}

int main(int count, char **arguments) {
    struct command command;
    if (!parse(count, arguments, &command))
        return print_usage();
    int status = dcmi_init();
    if (status == DCMI_RESOURCE_OCCUPIED)
        printf("dcmi model initialized failed, because the device is used. ret is %d\n", status);
    else if (status != DCMI_OK)
        printf("dcmi module initialize failed. ret is %d\n", status);
    if (status != DCMI_OK)
        return FAILED;

    struct npus npus = find_npus(command.card, command.position);
    if (npus.count == 0) {
        fputs("There is no such card or chip; `npu-smi info -m` lists them.\n", stderr);
        return WRONG_USE;
    }
    return run(&command, &npus);
}
