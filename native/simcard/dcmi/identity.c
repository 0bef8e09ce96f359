// What a chip is and how it is wired.
#include "core/partitions.h"
#include "library.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define NOT_SET UINT32_MAX
#define QUERY_CHIP 12
#define QUERY_CHIP_SUPER_POD 1
#define SUPER_POD_CHIPS 384

enum die { NDIE, VDIE };

EXPORT int dcmi_get_device_chip_info(int card, int position, struct dcmi_chip_info *info) {
    REACH(chip, info);
    *info =
        (struct dcmi_chip_info){.chip_type = "Ascend", .chip_ver = "V1", .aicore_cnt = chip->cores};
    snprintf(info->chip_name, sizeof info->chip_name, "%.31s", server.chip_name);
    if (chip->parent)
        snprintf(info->chip_name, sizeof info->chip_name, "%.4s%.15s", server.chip_name,
                 record_of(chip)->name);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_chip_info_v2(int card, int position, struct dcmi_chip_info_v2 *info) {
    REACH(chip, info);
    TRY(require("chip-info-v2"));
    memcpy(info->npu_name, server.npu_name, sizeof info->npu_name);
    return dcmi_get_device_chip_info(card, position, &info->chip);
}

EXPORT int dcmi_get_device_board_info(int card, int position, struct dcmi_board_info *info) {
    REACH(chip, info);
    *info = (struct dcmi_board_info){server.board_id, NOT_SET, NOT_SET, chip->index};
    return DCMI_OK;
}

EXPORT int dcmi_get_mainboard_id(int card, int position, unsigned *id) {
    REACH(chip, id);
    if (!server.mainboard_id)
        return DCMI_NOT_SUPPORTED;
    *id = server.mainboard_id;
    return DCMI_OK;
}

EXPORT int dcmi_get_product_type(int card, int position, char *text, int size) {
    REACH(chip, text);
    if (!server.board_name[0])
        return DCMI_NOT_SUPPORTED;
    if (size <= (int)strlen(server.board_name))
        return DCMI_INVALID_PARAMETER;
    strcpy(text, server.board_name);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_die_v2(int card, int position, int die, struct dcmi_die_id *id) {
    REACH(chip, id);
    if (die != VDIE)
        return die == NDIE ? DCMI_NOT_SUPPORTED : DCMI_INVALID_PARAMETER;
    uint32_t *words = id->soc_die;
    sscanf(chip->uuid, "%x-%x-%x-%x-%x", words, words + 1, words + 2, words + 3, words + 4);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_pcie_info_v2(int card, int position, struct dcmi_pcie_info_all *info) {
    REACH(chip, info);
    *info = (struct dcmi_pcie_info_all){
        .venderid = server.pci_vendor,
        .subvenderid = server.pci_vendor,
        .deviceid = server.pci_device,
        .bdf_busid = chip->bus,
    };
    return DCMI_OK;
}

EXPORT int dcmi_get_device_ip(int card, int position, int port_type, int port,
                              struct dcmi_ip_addr *address, struct dcmi_ip_addr *mask) {
    REACH(chip, address);
    TRY(require("roce"));
    if (!mask || port != 0)
        return DCMI_INVALID_PARAMETER;
    if (port_type != DCMI_PORT_ROCE || address->ip_type == 1)
        return DCMI_NOT_SUPPORTED;
    *address = (struct dcmi_ip_addr){0};
    inet_pton(AF_INET, chip->address, address->bytes);
    *mask = (struct dcmi_ip_addr){.bytes = {255, 255, 0, 0}};
    const struct shared_chip *state = shared_chip(chip);
    if (state->readdressed) {
        memcpy(address->bytes, &(uint32_t){state->address}, sizeof(uint32_t));
        memcpy(mask->bytes, &(uint32_t){state->netmask}, sizeof(uint32_t));
    }
    return DCMI_OK;
}

static enum dcmi_link link_between(const struct chip *one, const struct chip *other) {
    if (one == other)
        return DCMI_LINK_SELF;
    if (server_has("sio"))
        return one->card == other->card ? DCMI_LINK_SIO : DCMI_LINK_HCCS_SWITCH;
    if (server_has("hccs") && one->fabric == other->fabric)
        return DCMI_LINK_HCCS;
    if (one->pcie_switch == other->pcie_switch)
        return DCMI_LINK_PIX;
    return one->numa == other->numa ? DCMI_LINK_PHB : DCMI_LINK_SYS;
}

EXPORT int dcmi_get_topo_info_by_device_id(int card, int position, int other_card,
                                           int other_position, int *link) {
    REACH(chip, link);
    const struct chip *other;
    TRY(find_chip(other_card, other_position, &other));
    TRY(require("topology"));
    *link = link_between(chip, other);
    return DCMI_OK;
}

EXPORT int dcmi_get_affinity_cpu_info_by_device_id(int card, int position, char *text,
                                                   int *length) {
    REACH(chip, text);
    TRY(require("affinity"));
    if (!length)
        return DCMI_INVALID_PARAMETER;
    strcpy(text, chip->cpus);
    *length = strlen(text);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_info(int card, int position, int query, unsigned detail, void *buffer,
                                unsigned *size) {
    REACH(chip, buffer);
    if (query == DCMI_QUERY_VNPUS)
        return size ? query_vnpus(chip, detail, buffer, *size) : DCMI_INVALID_PARAMETER;
    if (query != QUERY_CHIP || detail != QUERY_CHIP_SUPER_POD)
        return DCMI_NOT_SUPPORTED;
    TRY(require("super-pod"));
    if (!size || *size < sizeof(struct dcmi_spod_info))
        return DCMI_INVALID_PARAMETER;
    uint32_t server_index = server.serial % (SUPER_POD_CHIPS / server.chip_count);
    *(struct dcmi_spod_info *)buffer = (struct dcmi_spod_info){
        .sdid = server_index << 22 | chip->card << 18 | chip->position << 16 | chip->index,
        .super_pod_size = SUPER_POD_CHIPS,
        .server_index = server_index,
        .chassis_id = NOT_SET,
        .super_pod_type = NOT_SET,
    };
    *size = sizeof(struct dcmi_spod_info);
    return DCMI_OK;
}
