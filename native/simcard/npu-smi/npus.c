#include "npus.h"
#include "securec.h"

// A chip that the caller cannot open has no logic id, and is left out.
static void add_npu(struct npus *npus, int card, int position) {
    struct npu npu = {.card = card, .position = position, .name = "NA", .bus_id = "NA"};
    if (npus->count == MAX_NPUS ||
        dcmi_get_device_logic_id(&npu.logic_id, card, position) != DCMI_OK ||
        dcmi_get_device_phyid_from_logicid(npu.logic_id, &npu.physical_id) != DCMI_OK)
        return;
    struct dcmi_chip_info chip;
    if (dcmi_get_device_chip_info(card, position, &chip) == DCMI_OK)
        sprintf_s(npu.name, sizeof npu.name, "%s", chip.chip_name);
    struct dcmi_pcie_info_all pcie;
    if (dcmi_get_device_pcie_info_v2(card, position, &pcie) == DCMI_OK) {
        sprintf_s(npu.bus_id, sizeof npu.bus_id, "%04X:%02X:%02X.%X", pcie.domain, pcie.bdf_busid,
                  pcie.bdf_deviceid, pcie.bdf_funcid);
        npus->pci_device = pcie.deviceid;
    }
    npus->items[npus->count++] = npu;
}

struct npus find_npus(int wanted_card, int wanted_position) {
    struct npus npus = {0};
    int cards[DCMI_MAX_CARDS], card_count = 0;
    dcmi_get_card_list(&card_count, cards, DCMI_MAX_CARDS);
    for (const int *card = cards; card < cards + card_count; card++) {
        int chip_count = 0, mcu_id, cpu_id;
        if (wanted_card == EVERY || wanted_card == *card)
            dcmi_get_device_id_in_card(*card, &chip_count, &mcu_id, &cpu_id);
        for (int position = 0; position < chip_count; position++)
            if (wanted_position == EVERY || wanted_position == position)
                add_npu(&npus, *card, position);
    }
    return npus;
}
