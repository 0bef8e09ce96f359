// The calls of libdrvdsmi_host.so, the layer below DCMI, through which npu-smi reads memory.
// They know a chip by its logic id, need no start, and count in KiB.
#pragma once

#include <stdint.h>

enum dsmi_status {
    DSMI_OK = 0,
    DSMI_NO_DEVICE = 1,
    DSMI_INVALID_DEVICE = 2,
    DSMI_INVALID_VALUE = 3,
    DSMI_NOT_SUPPORTED = 0xFFFE,
};

struct dsmi_hbm_info {
    uint64_t memory_size;
    uint32_t freq;
    uint64_t memory_usage;
    int32_t temp;
    uint32_t bandwith_util_rate;
};

struct dsmi_memory_info {
    uint64_t memory_size, memory_available;
    uint32_t freq;
    uint64_t hugepagesize, hugepages_total, hugepages_free;
    uint8_t reserve[32];
};

int dsmi_get_phyid_from_logicid(unsigned logic_id, unsigned *physical_id);
int dsmi_get_hbm_info(int logic_id, struct dsmi_hbm_info *info);
int dsmi_get_memory_info_v2(int logic_id, struct dsmi_memory_info *info);
