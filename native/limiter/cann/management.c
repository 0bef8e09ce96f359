/*
 * What monitors see of a chip's memory. Programs ask DCMI; npu-smi asks DSMI, the layer below.
 * A chip computes in its HBM if it has any, and its DDR is then the system's and is left alone.
 */
#include "cann.h"
#include "core/bytes.h"
#include "core/usage.h"

enum { KIB = 1024, DSMI_UNSUPPORTED = 0xFFFE, DDR_PERCENT = 1, HBM_PERCENT = 6 };

/* DCMI counts these in MiB and DSMI in KiB. */
struct hbm_figures {
    uint64_t size;
    uint32_t mhz;
    uint64_t used;
    int32_t celsius;
    uint32_t bandwidth_percent;
};

struct ddr_figures {
    uint64_t size, available;
    uint32_t mhz;
    uint64_t page_kib, pages, free_pages;
    uint32_t percent; /* DCMI only */
    uint8_t reserved[60];
};

static void narrow(const struct card *card, uint64_t unit, uint64_t *free, uint64_t *size) {
    uint64_t free_bytes = times(*free, unit), total_bytes = times(*size, unit);
    usage_narrow(card, &free_bytes, &total_bytes);
    *size = total_bytes / unit;
    *free = smaller(free_bytes / unit, *size);
}

static void narrow_hbm(const struct card *card, uint64_t unit, struct hbm_figures *hbm) {
    uint64_t free = hbm->size - smaller(hbm->used, hbm->size);
    if (card) {
        narrow(card, unit, &free, &hbm->size);
        hbm->used = hbm->size - free;
    }
}

static uint32_t percent_of(uint64_t used, uint64_t size) {
    return size ? (uint32_t)(used * 100 / size) : 0;
}

#define LIBRARY DCMI

IMPORT(dcmi_get_device_logic_id, (int *logic_id, int board, int chip));
IMPORT(dcmi_get_device_phyid_from_logicid, (uint32_t logic_id, uint32_t *physical_id));

static const struct card *dcmi_card(int board, int chip) {
    int logic_id;
    uint32_t physical_id;
    bool known = REAL(dcmi_get_device_logic_id)(&logic_id, board, chip) == 0 &&
                 REAL(dcmi_get_device_phyid_from_logicid)(logic_id, &physical_id) == 0;
    return known ? slice_ascend_card((int)physical_id) : NULL;
}

CANN_AFTER(dcmi_get_device_hbm_info, (int board, int chip, struct hbm_figures *hbm),
           (board, chip, hbm), narrow_hbm(dcmi_card(board, chip), MIB, hbm))

static bool dcmi_has_hbm(int board, int chip) {
    struct hbm_figures hbm;
    return REAL(dcmi_get_device_hbm_info)(board, chip, &hbm) == 0 && hbm.size > 0;
}

CANN_HOOK(dcmi_get_device_memory_info_v3, (int board, int chip, struct ddr_figures *ddr),
          (board, chip, ddr)) {
    const struct card *card;
    int code = REAL(dcmi_get_device_memory_info_v3)(board, chip, ddr);
    if (code == 0 && !dcmi_has_hbm(board, chip) && (card = dcmi_card(board, chip))) {
        narrow(card, MIB, &ddr->available, &ddr->size);
        ddr->percent = percent_of(ddr->size - ddr->available, ddr->size);
    }
    return code;
}

CANN_HOOK(dcmi_get_device_utilization_rate, (int board, int chip, int kind, uint32_t *percent),
          (board, chip, kind, percent)) {
    struct hbm_figures hbm;
    struct ddr_figures ddr;
    int code = REAL(dcmi_get_device_utilization_rate)(board, chip, kind, percent);
    if (code == 0 && kind == HBM_PERCENT &&
        limited_dcmi_get_device_hbm_info(board, chip, &hbm) == 0) {
        *percent = percent_of(hbm.used, hbm.size);
    }
    if (code == 0 && kind == DDR_PERCENT &&
        limited_dcmi_get_device_memory_info_v3(board, chip, &ddr) == 0) {
        *percent = ddr.percent;
    }
    return code;
}

#undef LIBRARY
#define LIBRARY DSMI

static int unsupported(void) {
    return DSMI_UNSUPPORTED;
}

static const struct library DSMI = {
    .files = {"libdrvdsmi_host.so", "libdrvdsmi.so"},
    .absent = unsupported,
};

IMPORT(dsmi_get_phyid_from_logicid, (uint32_t logic_id, uint32_t *physical_id));

static const struct card *dsmi_card(int logic_id) {
    uint32_t physical_id;
    bool known = REAL(dsmi_get_phyid_from_logicid)(logic_id, &physical_id) == 0;
    return known ? slice_ascend_card((int)physical_id) : NULL;
}

CANN_AFTER(dsmi_get_hbm_info, (int logic_id, struct hbm_figures *hbm), (logic_id, hbm),
           narrow_hbm(dsmi_card(logic_id), KIB, hbm))

CANN_HOOK(dsmi_get_memory_info_v2, (int logic_id, struct ddr_figures *ddr), (logic_id, ddr)) {
    const struct card *card;
    struct hbm_figures hbm;
    int code = REAL(dsmi_get_memory_info_v2)(logic_id, ddr);
    if (code == 0 && (REAL(dsmi_get_hbm_info)(logic_id, &hbm) != 0 || hbm.size == 0) &&
        (card = dsmi_card(logic_id))) {
        narrow(card, KIB, &ddr->available, &ddr->size);
    }
    return code;
}
