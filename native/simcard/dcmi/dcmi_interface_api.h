// The binary interface of DCMI, as far as the simulated driver implements it. Not Huawei's header:
// the layouts are the same, and some names are not.
#pragma once

#include <stdint.h>

enum dcmi_status {
    DCMI_OK = 0,
    DCMI_INVALID_PARAMETER = -8001,
    DCMI_NOT_PERMITTED = -8002,
    DCMI_INNER_ERROR = -8005,
    DCMI_TIMEOUT = -8006,
    DCMI_INVALID_DEVICE_ID = -8007,
    DCMI_DEVICE_NOT_EXIST = -8008,
    DCMI_NOT_READY = -8012,
    DCMI_RESET_FAILED = -8015,
    DCMI_RESOURCE_OCCUPIED = -8020,
    DCMI_NOT_SUPPORTED = -8255,
};

#define DCMI_MAX_CARDS 64
#define DCMI_MAX_PROCESSES 64

enum dcmi_health { DCMI_HEALTHY, DCMI_MINOR, DCMI_MAJOR, DCMI_CRITICAL, DCMI_HEALTH_UNKNOWN };

enum dcmi_link {
    DCMI_LINK_SELF,
    DCMI_LINK_SYS,
    DCMI_LINK_PHB,
    DCMI_LINK_HCCS,
    DCMI_LINK_PXB,
    DCMI_LINK_PIX,
    DCMI_LINK_SIO,
    DCMI_LINK_HCCS_SWITCH,
};

enum dcmi_utilization {
    DCMI_USE_DDR = 1,
    DCMI_USE_AI_CORE = 2,
    DCMI_USE_AI_CPU = 3,
    DCMI_USE_CONTROL_CPU = 4,
    DCMI_USE_DDR_BANDWIDTH = 5,
    DCMI_USE_HBM = 6,
    DCMI_USE_HBM_BANDWIDTH = 10,
    DCMI_USE_VECTOR_CORE = 12,
    DCMI_USE_NPU = 13,
};

enum dcmi_port { DCMI_PORT_VNIC, DCMI_PORT_ROCE };

struct dcmi_chip_info {
    char chip_type[32], chip_name[32], chip_ver[32];
    uint32_t aicore_cnt;
};

struct dcmi_chip_info_v2 {
    struct dcmi_chip_info chip;
    char npu_name[32];
};

struct dcmi_board_info {
    uint32_t board_id, pcb_id, bom_id, slot_id;
};

struct dcmi_die_id {
    uint32_t soc_die[5];
};

struct dcmi_hbm_info {
    uint64_t memory_size; // MB
    uint32_t freq;
    uint64_t memory_usage; // MB
    int32_t temp;
    uint32_t bandwith_util_rate;
};

struct dcmi_memory_info {
    uint64_t memory_size, memory_available; // MB
    uint32_t freq;
    uint64_t hugepagesize; // KB
    uint64_t hugepages_total, hugepages_free;
    uint32_t utiliza;
    uint8_t reserve[60];
};

struct dcmi_ecc_info {
    int32_t enable_flag;
    uint32_t single_bit_error_cnt, double_bit_error_cnt;
    uint32_t total_single_bit_error_cnt, total_double_bit_error_cnt;
    uint32_t single_bit_isolated_pages_cnt, double_bit_isolated_pages_cnt;
};

struct dcmi_pcie_info_all {
    uint32_t venderid, subvenderid, deviceid, subdeviceid;
    int32_t domain;
    uint32_t bdf_busid, bdf_deviceid, bdf_funcid;
    uint8_t reserve[32];
};

struct dcmi_ip_addr {
    uint8_t bytes[16];
    int32_t ip_type; // 0 for IPv4
};

struct dcmi_proc_mem_info {
    int32_t proc_id;
    uint64_t proc_mem_usage; // bytes
};

struct dcmi_spod_info {
    uint32_t sdid, super_pod_size, super_pod_id, server_index, chassis_id, super_pod_type;
    uint32_t reserve[6];
};

struct dcmi_event_filter {
    uint64_t filter_flag;
    uint32_t event_id;
    uint8_t severity, node_type, resv[32];
};

struct dcmi_dms_fault_event {
    uint32_t event_id;
    uint16_t deviceid;
    uint8_t node_type, node_id, sub_node_type, sub_node_id, severity, assertion;
    int32_t event_serial_num, notify_serial_num;
    uint64_t alarm_raised_time;
    char event_name[256], additional_info[32];
    uint8_t reserve[32];
};

struct dcmi_event {
    int32_t type;
    struct dcmi_dms_fault_event fault;
};

#define DCMI_ANY_ID UINT32_MAX
#define DCMI_EVERY_VNPU 65535
#define DCMI_QUERY_VNPUS 52
enum dcmi_vnpu_query { DCMI_VNPU_ONE, DCMI_VNPU_TOTAL, DCMI_VNPU_FREE, DCMI_VNPU_ACTIVITY = 5 };

struct dcmi_create_vdev_res_stru {
    uint32_t vdev_id, vfg_id;
    char template_name[32];
    uint8_t reserved[64];
};

struct dcmi_create_vdev_out {
    uint32_t vdev_id, pcie_bus, pcie_device, pcie_func, vfg_id;
    uint8_t reserved[32];
};

struct dcmi_base_resource {
    uint64_t token, token_max, task_timeout;
    uint32_t vfg_id;
    uint8_t vip_mode, reserved[31];
};

struct dcmi_computing_resource {
    float aic, aiv;
    uint16_t dsa, rtsq, acsq, cdqm, c_core, ffts, sdma, pcie_dma;
    uint64_t memory_size; // MB
    uint32_t event_id, notify_id, stream_id, model_id;
    uint16_t topic_schedule_aicpu, host_ctrl_cpu, host_aicpu, device_aicpu, topic_ctrl_cpu_slot;
    uint32_t vdev_aicore_utilization;
    uint64_t vdev_memory_total, vdev_memory_free; // KB
    uint8_t reserved[12];
};

struct dcmi_media_resource {
    float jpegd, jpege, vpc, vdec, pngd, venc;
    uint8_t reserved[32];
};

struct dcmi_vdev_query_info {
    char name[16];
    uint32_t status, is_container_used, vfid, vfg_id;
    uint64_t container_id;
    struct dcmi_base_resource base;
    struct dcmi_computing_resource computing;
    struct dcmi_media_resource media;
};

struct dcmi_vdev_query_stru {
    uint32_t vdev_id;
    struct dcmi_vdev_query_info query_info;
};

struct dcmi_soc_total_resource {
    uint32_t vdev_num, vdev_id[32], vfg_num, vfg_bitmap;
    struct dcmi_base_resource base;
    struct dcmi_computing_resource computing;
    struct dcmi_media_resource media;
};

struct dcmi_soc_free_resource {
    uint32_t vfg_num, vfg_bitmap;
    struct dcmi_base_resource base;
    struct dcmi_computing_resource computing;
    struct dcmi_media_resource media;
};

_Static_assert(sizeof(struct dcmi_create_vdev_res_stru) == 104, "layout");
_Static_assert(sizeof(struct dcmi_create_vdev_out) == 52, "layout");
_Static_assert(sizeof(struct dcmi_vdev_query_stru) == 264, "layout");
_Static_assert(sizeof(struct dcmi_soc_total_resource) == 360, "layout");
_Static_assert(sizeof(struct dcmi_soc_free_resource) == 224, "layout");
_Static_assert(sizeof(struct dcmi_chip_info_v2) == 132, "layout");
_Static_assert(sizeof(struct dcmi_hbm_info) == 32, "layout");
_Static_assert(sizeof(struct dcmi_memory_info) == 112, "layout");
_Static_assert(sizeof(struct dcmi_pcie_info_all) == 64, "layout");
_Static_assert(sizeof(struct dcmi_event_filter) == 48, "layout");
_Static_assert(sizeof(struct dcmi_event) == 360, "layout");

// The calls that the driver's own tools make.
int dcmi_init(void);
int dcmi_get_driver_version(char *text, unsigned size);
int dcmi_get_card_list(int *count, int *cards, int capacity);
int dcmi_get_device_id_in_card(int card, int *chip_count, int *mcu_id, int *cpu_id);
int dcmi_get_device_logic_id(int *logic_id, int card, int position);
int dcmi_get_device_phyid_from_logicid(unsigned logic_id, unsigned *physical_id);
int dcmi_get_card_id_device_id_from_phyid(int *card, int *position, unsigned physical_id);
int dcmi_get_device_chip_info(int card, int position, struct dcmi_chip_info *info);
int dcmi_get_device_pcie_info_v2(int card, int position, struct dcmi_pcie_info_all *info);
int dcmi_get_device_health(int card, int position, unsigned *health);
int dcmi_get_device_network_health(int card, int position, int *result);
int dcmi_get_device_ip(int card, int position, int port_type, int port,
                       struct dcmi_ip_addr *address, struct dcmi_ip_addr *mask);
int dcmi_set_device_ip(int card, int position, int port_type, int port,
                       struct dcmi_ip_addr *address, struct dcmi_ip_addr *mask);
int dcmi_get_device_hbm_info(int card, int position, struct dcmi_hbm_info *info);
int dcmi_get_device_memory_info_v3(int card, int position, struct dcmi_memory_info *info);
int dcmi_get_device_utilization_rate(int card, int position, int type, unsigned *percent);
int dcmi_get_device_temperature(int card, int position, int *celsius);
int dcmi_get_device_power_info(int card, int position, int *deciwatts);
int dcmi_get_device_resource_info(int card, int position, struct dcmi_proc_mem_info *list,
                                  int *count);
int dcmi_get_topo_info_by_device_id(int card, int position, int other_card, int other_position,
                                    int *link);
int dcmi_get_affinity_cpu_info_by_device_id(int card, int position, char *text, int *length);
int dcmi_get_device_share_enable(int card, int position, int *enabled);
int dcmi_set_device_share_enable(int card, int position, int enabled);
int dcmi_get_device_info(int card, int position, int query, unsigned detail, void *buffer,
                         unsigned *size);
int dcmi_create_vdevice(int card, int position, struct dcmi_create_vdev_res_stru *wanted,
                        struct dcmi_create_vdev_out *made);
int dcmi_set_destroy_vdevice(int card, int position, unsigned id);
int dcmi_get_vdevice_mode(int *mode);
int dcmi_set_vdevice_mode(int mode);
int dcmi_get_vnpu_config_recover_mode(unsigned *mode);
int dcmi_set_vnpu_config_recover_mode(unsigned mode);
int dcmi_set_device_reset(int card, int position, int channel);
