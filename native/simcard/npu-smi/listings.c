// The lists of cards, ids and links, the switch for sharing, and resets.
#include "npus.h"
#include "securec.h"

#include <stdio.h>
#include <string.h>

static void print_number(const char *label, int value) {
    printf("\t%-30s : %d\n", label, value);
}
void print_word(const char *label, const char *value) {
    printf("\t%-30s : %s\n", label, value);
}

static void print_card(const struct npus *npus, int card) {
    int chip_count = 0;
    FOR_EACH_NPU(npu, npus) {
        chip_count += npu->card == card;
    }
    print_number("NPU ID", card);
    print_number("Chip Count", chip_count);
    putchar('\n');
}

int print_card_list(const struct npus *npus) {
    int card_count = 0;
    FOR_EACH_NPU(npu, npus) {
        card_count += starts_card(npus, npu);
    }
    print_number("Total Count", card_count);
    putchar('\n');
    FOR_EACH_NPU(npu, npus) {
        if (starts_card(npus, npu))
            print_card(npus, npu->card);
    }
    return DONE;
}

int print_mapping(const struct npus *npus) {
    bool with_physical_id = npus->pci_device == ASCEND_910C;
    printf("\t%-31s%-31s%-31s", "NPU ID", "Chip ID", "Chip Logic ID");
    printf("%-*sChip Name\n", with_physical_id ? 31 : 0, with_physical_id ? "Chip Phy-ID" : "");
    FOR_EACH_NPU(npu, npus) {
        printf("\t%-31d%-31d%-31d", npu->card, npu->position, npu->logic_id);
        if (with_physical_id)
            printf("%-31u%s\n", npu->physical_id, npu->name);
        else
            printf("Ascend %s\n", npu->name);

        int chip_count, mcu_id = -1, cpu_id;
        dcmi_get_device_id_in_card(npu->card, &chip_count, &mcu_id, &cpu_id);
        if (ends_card(npus, npu) && mcu_id >= 0)
            printf("\t%-31d%-31d%-31s%-*sMcu\n", npu->card, mcu_id, "-", with_physical_id ? 31 : 0,
                   with_physical_id ? "-" : "");
    }
    return DONE;
}

static const char *link_name(const struct npu *one, const struct npu *other) {
    static const char *const names[] = {"X", "SYS", "PHB", "HCCS", "PXB", "PIX", "SIO", "HCCS_SW"};
    int link;
    int status = dcmi_get_topo_info_by_device_id(one->card, one->position, other->card,
                                                 other->position, &link);
    return status == DCMI_OK && (unsigned)link < LENGTH(names) ? names[link] : "NA";
}

static void print_label(const struct npus *npus, const struct npu *npu) {
    char label[32];
    sprintf_s(label, sizeof label, "%s%u", npus->pci_device == ASCEND_910C ? "Phy-ID" : "NPU",
              npu->physical_id);
    printf("%-11s", label);
}

int print_topology(const struct npus *npus) {
    const struct npu *first = npus->items;
    char cpus[64];
    int link, length;
    if (dcmi_get_topo_info_by_device_id(first->card, first->position, first->card, first->position,
                                        &link) == DCMI_NOT_SUPPORTED) {
        puts("This device does not support querying topo.");
        return FAILED;
    }
    bool with_cpus = dcmi_get_affinity_cpu_info_by_device_id(first->card, first->position, cpus,
                                                             &length) == DCMI_OK;
    printf("%11s", "");
    FOR_EACH_NPU(npu, npus) {
        print_label(npus, npu);
    }
    puts(with_cpus ? "CPU Affinity" : "");
    FOR_EACH_NPU(npu, npus) {
        print_label(npus, npu);
        FOR_EACH_NPU(other, npus) {
            printf("%-11s", link_name(npu, other));
        }
        puts(dcmi_get_affinity_cpu_info_by_device_id(npu->card, npu->position, cpus, &length) ==
                     DCMI_OK
                 ? cpus
                 : "");
    }
    puts("\nLegend:\n"
         "  X    = Self\n"
         "  SYS  = Over PCIe and between NUMA nodes\n"
         "  PHB  = Over PCIe and a CPU's host bridge\n"
         "  PIX  = Over one PCIe switch\n"
         "  PXB  = Over several PCIe switches\n"
         "  HCCS = Over HCCS\n"
         "  SIO  = Over the SIO bus\n"
         "  HCCS_SW = Over HCCS and a switch\n"
         "  NA   = Unknown");
    return DONE;
}

int print_sharing(const struct npus *npus) {
    FOR_EACH_NPU(npu, npus) {
        if (starts_card(npus, npu))
            print_card(npus, npu->card);
        int enabled;
        bool known = dcmi_get_device_share_enable(npu->card, npu->position, &enabled) == DCMI_OK;
        print_word("Device-share Status", !known ? "NA" : enabled ? "True" : "False");
        print_number("Chip ID", npu->position);
        putchar('\n');
    }
    return DONE;
}

int report(int status, const char *success) {
    const char *reason = status == DCMI_NOT_PERMITTED
                             ? "Not permitted to this user, in this container or in this mode."
                         : status == DCMI_NOT_SUPPORTED     ? "This device does not support it."
                         : status == DCMI_RESOURCE_OCCUPIED ? "The device is in use."
                         : status == DCMI_NOT_READY         ? "The chip does not answer."
                                                            : "The driver refused.";
    print_word("Status", status == DCMI_OK ? "OK" : "Fail");
    print_word("Message", status == DCMI_OK ? success : reason);
    return status == DCMI_OK ? DONE : FAILED;
}

static bool user_agrees(const char *warning) {
    printf("%s\nAre you sure you want to continue setting?(Y/N)\n", warning);
    char answer[8];
    return scanf("%7s", answer) == 1 && strcasecmp(answer, "Y") == 0;
}

int reset_chip(const struct npu *npu) {
    enum { IN_BAND = 1 };
    if (!user_agrees("A reset ends all work on this chip and on those that it takes with it."))
        return ABORTED;
    return report(dcmi_set_device_reset(npu->card, npu->position, IN_BAND), "The chip is reset.");
}

int set_sharing(const struct npus *npus, bool enabled) {
    if (enabled &&
        !user_agrees(
            "Sharing lets several containers use one chip, with nothing to keep them apart."))
        return ABORTED;
    FOR_EACH_NPU(npu, npus) {
        int status = dcmi_set_device_share_enable(npu->card, npu->position, enabled);
        if (status != DCMI_OK)
            return report(status, NULL);
    }
    print_word("Status", "OK");
    print_word("Device-share Status", enabled ? "True" : "False");
    return DONE;
}
