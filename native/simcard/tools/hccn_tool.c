// hccn_tool: the queries about a chip's RoCE port.
#include "dcmi/dcmi_interface_api.h"

#include <arpa/inet.h>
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

int main(int count, char **arguments) {
    unsigned physical_id;
    char surplus;
    if (count != 5 || strcmp(arguments[1], "-i") != 0 ||
        sscanf(arguments[2], "%u%c", &physical_id, &surplus) != 1 ||
        (strcmp(arguments[3], "-ip") != 0 && strcmp(arguments[3], "-link") != 0) ||
        strcmp(arguments[4], "-g") != 0) {
        fputs("The simulated hccn_tool has two commands: hccn_tool -i PHYSICAL_ID -ip|-link -g\n",
              stderr);
        return 2;
    }
    int card, position, status = dcmi_init();
    if (status == DCMI_OK)
        status = dcmi_get_card_id_device_id_from_phyid(&card, &position, physical_id);
    if (status == DCMI_OK)
        status = (strcmp(arguments[3], "-ip") == 0 ? print_address : print_link)(card, position);
    if (status != DCMI_OK)
        fprintf(stderr, "Cannot query chip %u: the driver answered %d\n", physical_id, status);
    return status != DCMI_OK;
}
