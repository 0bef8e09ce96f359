#include "npus.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct command {
    const char *verb, *type, *template;
    char listing; // 'l', 'm', or 0 for neither
    int card, position, value, vnpu;
};

static int print_usage(void) {
    fputs("The simulated npu-smi has these commands:\n"
          "  npu-smi info [-l | -m]\n"
          "  npu-smi info -t topo\n"
          "  npu-smi info -t device-share [-i CARD [-c CHIP]]\n"
          "  npu-smi set -t device-share -i CARD [-c CHIP] -d 0|1\n"
          "  npu-smi set -t reset -i CARD -c CHIP\n"
          "  npu-smi info -t info-vnpu -i CARD -c CHIP\n"
          "  npu-smi set -t create-vnpu -i CARD -c CHIP -f TEMPLATE [-v ID]\n"
          "  npu-smi set -t destroy-vnpu -i CARD -c CHIP -v ID\n"
          "  npu-smi info -t vnpu-mode|vnpu-cfg-recover\n"
          "  npu-smi set -t vnpu-mode|vnpu-cfg-recover -d 0|1\n",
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
    *command = (struct command){arguments[1], "", NULL, 0, EVERY, EVERY, -1, EVERY};
    if (count < 2)
        return false;
    optind = 2;
    for (int option; (option = getopt(count, arguments, "lmt:i:c:d:f:v:")) != -1;) {
        int *number = option == 'i'   ? &command->card
                      : option == 'c' ? &command->position
                      : option == 'v' ? &command->vnpu
                                      : &command->value;
        if (option == 'l' || option == 'm')
            command->listing = option;
        else if (option == 't')
            command->type = optarg;
        else if (option == 'f')
            command->template = optarg;
        else if (option == '?' || !parse_number(optarg, number))
            return false;
    }
    return optind == count;
}

static bool is(const struct command *command, const char *verb, const char *type) {
    return strcmp(command->verb, verb) == 0 && strcmp(command->type, type) == 0;
}

static int run_on_chip(const struct command *command, const struct npu *npu) {
    if (is(command, "set", "reset"))
        return reset_chip(npu);
    if (is(command, "info", "info-vnpu"))
        return print_vnpus(npu);
    if (is(command, "set", "create-vnpu") && command->template)
        return create_vnpu(npu, command->template, command->vnpu);
    if (is(command, "set", "destroy-vnpu") && command->vnpu != EVERY)
        return report(dcmi_set_destroy_vdevice(npu->card, npu->position, command->vnpu),
                      "Destroy vnpu success");
    return print_usage();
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
    if (is(command, "info", "vnpu-mode"))
        return print_vnpu_mode();
    if (is(command, "set", "vnpu-mode"))
        return report(dcmi_set_vdevice_mode(command->value), "The vNPU mode is set.");
    if (is(command, "info", "vnpu-cfg-recover"))
        return print_vnpu_recovery();
    if (is(command, "set", "vnpu-cfg-recover"))
        return report(dcmi_set_vnpu_config_recover_mode(command->value),
                      "The recover mode is set.");
    bool names_chip = command->card != EVERY && command->position != EVERY;
    return names_chip ? run_on_chip(command, npus->items) : print_usage();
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
