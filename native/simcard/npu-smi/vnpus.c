// Listing and making vNPUs.
#include "npus.h"
#include "securec.h"

#include <stdio.h>

#define MIB_PER_GB 1024

static const char rule[] =
    "+-------------------------------------------------------------------------------+";

#define QUERY(npu, detail, answer)                                                                 \
    dcmi_get_device_info(npu->card, npu->position, DCMI_QUERY_VNPUS, detail, &answer,              \
                         &(unsigned){sizeof answer})

static void print_resources(const struct dcmi_computing_resource *left,
                            const struct dcmi_computing_resource *total) {
    char cores[16], memory[16], cpus[16];
    sprintf_s(cores, sizeof cores, "%.0f/%.0f", left->aic, total->aic);
    sprintf_s(memory, sizeof memory, "%d/%d", (int)(left->memory_size / MIB_PER_GB),
              (int)(total->memory_size / MIB_PER_GB));
    sprintf_s(cpus, sizeof cpus, "%d/%d", left->device_aicpu, total->device_aicpu);
    printf("%s\n| %-78s|\n| %-78s|\n| %-78s|\n", rule, "Format:Free/Total",
           "AICORE    Memory    AICPU", "           GB");
    printf("| %-9s %-9s %-58s|\n%s\n", cores, memory, cpus, rule);
}

int print_vnpus(const struct npu *npu) {
    struct dcmi_soc_total_resource total;
    struct dcmi_soc_free_resource left;
    int status = QUERY(npu, DCMI_VNPU_TOTAL, total);
    if (status != DCMI_OK || (status = QUERY(npu, DCMI_VNPU_FREE, left)) != DCMI_OK)
        return report(status, NULL);
    print_resources(&left.computing, &total.computing);
    printf("| Total number of vnpu: %-56u|\n%s\n", total.vdev_num, rule);
    if (total.vdev_num)
        printf("|  Vnpu ID  |  Vgroup ID     |  Container ID  |  Status  |  Template Name       |\n"
               "%s\n",
               rule);
    for (unsigned number = 0; number < total.vdev_num; number++) {
        struct dcmi_vdev_query_stru one = {.vdev_id = total.vdev_id[number]};
        const struct dcmi_vdev_query_info *info = &one.query_info;
        if (QUERY(npu, DCMI_VNPU_ONE, one) == DCMI_OK)
            printf("|  %-9u|  %-14u|  %s  |  %-8u|  %-20s|\n%s\n", one.vdev_id, info->vfg_id,
                   info->is_container_used ? "ffffffffffff" : "000000000000", info->status,
                   info->name, rule);
    }
    return DONE;
}

int print_vnpu_mode(void) {
    int mode, status = dcmi_get_vdevice_mode(&mode);
    if (status != DCMI_OK)
        return report(status, NULL);
    print_word("vnpu-mode", mode ? "vm" : "docker");
    return DONE;
}

int print_vnpu_recovery(void) {
    unsigned mode;
    int status = dcmi_get_vnpu_config_recover_mode(&mode);
    if (status != DCMI_OK)
        return report(status, NULL);
    print_word("VNPU config recover mode", mode ? "Enable" : "Disable");
    return DONE;
}

int create_vnpu(const struct npu *npu, const char *template, int id) {
    struct dcmi_create_vdev_res_stru wanted = {.vdev_id = id == EVERY ? DCMI_ANY_ID : (unsigned)id,
                                               .vfg_id = DCMI_ANY_ID};
    struct dcmi_create_vdev_out made;
    snprintf(wanted.template_name, sizeof wanted.template_name, "%s", template);
    return report(dcmi_create_vdevice(npu->card, npu->position, &wanted, &made),
                  "Create vnpu success");
}
