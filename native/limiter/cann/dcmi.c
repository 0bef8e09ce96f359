/* The driver's management library, which knows the chips' ids and what each process holds. */
#include "cann.h"

#define LIBRARY DCMI

/* The call takes no length. It is documented to write 32 entries, and writes up to 64. */
enum { MOST_PROCESSES = 128, DCMI_UNSUPPORTED = -8255 };

struct dcmi_process {
    int32_t pid;
    uint64_t bytes;
};

static int unsupported(void) {
    return DCMI_UNSUPPORTED;
}

const struct library DCMI = {
    .files = {"libdcmi.so", "/usr/local/dcmi/libdcmi.so"},
    .load_if_absent = true,
    .absent = unsupported,
};

IMPORT(dcmi_init, (void));
IMPORT(dcmi_get_device_phyid_from_logicid, (uint32_t logic_id, uint32_t *physical_id));
IMPORT(dcmi_get_card_id_device_id_from_phyid, (int *board, int *chip, uint32_t physical_id));
IMPORT(dcmi_get_device_resource_info, (int board, int chip, struct dcmi_process *list, int *count));

/* Each dcmi_init runs several shells, and wipes the tables that other threads may be reading. */
static bool is_started(void) {
    static _Atomic bool started;
    return started || (started = REAL(dcmi_init)() == 0);
}

bool dcmi_physical_id(uint32_t logic_id, uint32_t *physical_id) {
    return is_started() && REAL(dcmi_get_device_phyid_from_logicid)(logic_id, physical_id) == 0;
}

static bool list_processes(const struct card *card, struct process_list *list) {
    struct dcmi_process processes[MOST_PROCESSES];
    int board, chip, count = 0;
    if (!is_started() ||
        REAL(dcmi_get_card_id_device_id_from_phyid)(&board, &chip, card->index) != 0 ||
        REAL(dcmi_get_device_resource_info)(board, chip, processes, &count) != 0) {
        return false;
    }
    for (list->count = 0; list->count < count && list->count < MOST_PROCESSES; list->count++) {
        struct dcmi_process process = processes[list->count];
        list->processes[list->count] = (struct listed_process){process.pid, process.bytes};
    }
    return true;
}

const struct context_meter DCMI_METER = {list_processes, .assumed_bytes = 256 << 20};
