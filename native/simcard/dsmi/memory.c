// The real DCMI is built on this library. Here it is the other way round, on a private copy, so
// that no hook on DCMI sees these calls.
#include "dcmi/library.h"
#include "dsmi.h"

#define KIB_PER_MIB 1024

static int translated(int dcmi_status) {
    switch (dcmi_status) {
    case DCMI_OK:
        return DSMI_OK;
    case DCMI_INVALID_DEVICE_ID:
        return DSMI_INVALID_DEVICE;
    case DCMI_NOT_SUPPORTED:
        return DSMI_NOT_SUPPORTED;
    default:
        return DSMI_NO_DEVICE;
    }
}

static int find_logic_id(unsigned logic_id, const void *output, const struct chip **chip) {
    if (!output)
        return DSMI_INVALID_VALUE;
    if (visible.count == 0)
        TRY(translated(dcmi_init()));
    if (logic_id >= (unsigned)visible.count)
        return DSMI_INVALID_DEVICE;
    *chip = visible.chips[logic_id];
    return DSMI_OK;
}

EXPORT int dsmi_get_phyid_from_logicid(unsigned logic_id, unsigned *physical_id) {
    const struct chip *chip;
    TRY(find_logic_id(logic_id, physical_id, &chip));
    *physical_id = chip->index;
    return DSMI_OK;
}

EXPORT int dsmi_get_hbm_info(int logic_id, struct dsmi_hbm_info *info) {
    const struct chip *chip;
    struct dcmi_hbm_info hbm;
    TRY(find_logic_id(logic_id, info, &chip));
    TRY(translated(dcmi_get_device_hbm_info(chip->card, chip->position, &hbm)));
    *info = (struct dsmi_hbm_info){.memory_size = hbm.memory_size * KIB_PER_MIB,
                                   .memory_usage = hbm.memory_usage * KIB_PER_MIB,
                                   .freq = hbm.freq,
                                   .temp = hbm.temp};
    return DSMI_OK;
}

EXPORT int dsmi_get_memory_info_v2(int logic_id, struct dsmi_memory_info *info) {
    const struct chip *chip;
    struct dcmi_memory_info ddr;
    TRY(find_logic_id(logic_id, info, &chip));
    TRY(translated(dcmi_get_device_memory_info_v3(chip->card, chip->position, &ddr)));
    *info = (struct dsmi_memory_info){.memory_size = ddr.memory_size * KIB_PER_MIB,
                                      .memory_available = ddr.memory_available * KIB_PER_MIB,
                                      .freq = ddr.freq,
                                      .hugepagesize = ddr.hugepagesize,
                                      .hugepages_total = ddr.hugepages_total,
                                      .hugepages_free = ddr.hugepages_free};
    return DSMI_OK;
}
