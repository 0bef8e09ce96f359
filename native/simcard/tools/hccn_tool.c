// hccn_tool: a chip's RoCE port.
#include "dcmi/dcmi_interface_api.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static int print_address(int card, int position) {
    struct dcmi_ip_addr address = {0}, mask = {0};
    int status = dcmi_get_device_ip(card, position, DCMI_PORT_ROCE, 0, &address, &mask);
    char text[INET_ADDRSTRLEN];
    if (status == DCMI_OK) {
        printf("ipaddr:%s\n", inet_ntop(AF_INET, address.bytes, text, sizeof text));
        printf("netmask:%s\n", inet_ntop(AF_INET, mask.bytes, text, sizeof text));
    }
    return status;
}

static int print_link(int card, int position) {
    int trouble, status = dcmi_get_device_network_health(card, position, &trouble);
    if (status == DCMI_OK)
        printf("link status: %s\n", trouble ? "DOWN" : "UP");
    return status;
}

static bool is_query(int count, char **words) {
    return count == 2 && (strcmp(words[0], "-ip") == 0 || strcmp(words[0], "-link") == 0) &&
           strcmp(words[1], "-g") == 0;
}

static bool read_setting(int count, char **words, struct dcmi_ip_addr *address,
                         struct dcmi_ip_addr *mask) {
    return count == 6 && strcmp(words[0], "-ip") == 0 && strcmp(words[1], "-s") == 0 &&
           strcmp(words[2], "address") == 0 && inet_pton(AF_INET, words[3], address->bytes) == 1 &&
           strcmp(words[4], "netmask") == 0 && inet_pton(AF_INET, words[5], mask->bytes) == 1;
}

int main(int count, char **arguments) {
    unsigned physical_id;
    char surplus;
    struct dcmi_ip_addr address = {0}, mask = {0};
    bool names_chip = count > 3 && strcmp(arguments[1], "-i") == 0 &&
                      sscanf(arguments[2], "%u%c", &physical_id, &surplus) == 1;
    bool sets = names_chip && read_setting(count - 3, arguments + 3, &address, &mask);
    if (!names_chip || !(sets || is_query(count - 3, arguments + 3))) {
        fputs("The simulated hccn_tool has three commands:\n"
              "  hccn_tool -i PHYSICAL_ID -ip|-link -g\n"
              "  hccn_tool -i PHYSICAL_ID -ip -s address ADDRESS netmask MASK\n",
              stderr);
        return 2;
    }
    int card, position, status = dcmi_init();
    if (status == DCMI_OK)
        status = dcmi_get_card_id_device_id_from_phyid(&card, &position, physical_id);
    if (status == DCMI_OK && sets)
        status = dcmi_set_device_ip(card, position, DCMI_PORT_ROCE, 0, &address, &mask);
    else if (status == DCMI_OK)
        status = (strcmp(arguments[3], "-ip") == 0 ? print_address : print_link)(card, position);
    if (status != DCMI_OK)
        fprintf(stderr, "Cannot reach chip %u: the driver answered %d\n", physical_id, status);
    return status != DCMI_OK;
}
