// The chips as npu-smi knows them, which is through DCMI alone.
#pragma once

#include "core/basics.h"
#include "dcmi/dcmi_interface_api.h"

#define MAX_NPUS 64
#define EVERY (-1)

// ABORTED is the real tool's status. The others are the simulation's own.
enum exit_status { DONE, FAILED, WRONG_USE, ABORTED = 200 };

enum pci_device { ASCEND_310 = 0xD100, ASCEND_310P = 0xD500, ASCEND_910C = 0xD803 };

struct npu {
    int card, position, logic_id;
    unsigned physical_id;
    char name[32], bus_id[16];
};

// In the order of cards, and within each of chips.
struct npus {
    unsigned pci_device;
    int count;
    struct npu items[MAX_NPUS];
};

#define FOR_EACH_NPU(name, list)                                                                   \
    for (const struct npu *name = (list)->items; name < (list)->items + (list)->count; name++)

// `card` and `position` may be EVERY.
struct npus find_npus(int card, int position);

static inline bool starts_card(const struct npus *npus, const struct npu *npu) {
    return npu == npus->items || npu[-1].card != npu->card;
}
static inline bool ends_card(const struct npus *npus, const struct npu *npu) {
    return npu + 1 == npus->items + npus->count || npu[1].card != npu->card;
}

int print_overview(const struct npus *npus);
int print_card_list(const struct npus *npus);
int print_mapping(const struct npus *npus);
int print_topology(const struct npus *npus);
int print_sharing(const struct npus *npus);
int set_sharing(const struct npus *npus, bool enabled);
int reset_chip(const struct npu *npu);

int print_vnpus(const struct npu *npu);
int print_vnpu_mode(void);
int print_vnpu_recovery(void);
// `id` may be EVERY, for any.
int create_vnpu(const struct npu *npu, const char *template, int id);

void print_word(const char *label, const char *value);
// Prints how a change went, and returns the exit status.
int report(int status, const char *success);
