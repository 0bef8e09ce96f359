// The simulated server: its fixed description, and the chips that this process can reach.
#pragma once

#include "basics.h"

#define MAX_CHIPS 16
#define PARTITION_MINORS 2304

struct chip {
    int index;    // Ascend's physical id; the host's NVML index
    int card;     // sparse: never an index
    int position; // within the card
    int minor;
    int bus;
    int numa;
    int pcie_switch;
    int fabric; // chips with the same number are joined by HCCS
    int memory_mib;
    int reserved_mib; // what the driver keeps for itself
    char uuid[48];
    char cpus[32];
    char address[16]; // of the RoCE port
    char nvlinks[64]; // for each link, the index of the GPU at its far end, or -1 for a switch
    int cores;
    // For a partition: see partitions.h.
    const struct chip *parent;
    int slot, compute;
    uint32_t serial;
};

static inline const struct chip *whole_chip(const struct chip *chip) {
    return chip->parent ? chip->parent : chip;
}

struct server {
    char vendor[16];
    char chip_name[64];
    char npu_name[32];
    char soc_name[32];
    char board_name[32];
    char driver_version[32];
    char features[256];  // words, listed in servers.toml
    char templates[256]; // of vNPUs, each as name/cores/CPUs
    int major;           // partitions have the one two above it
    int plain;           // device nodes are regular files, and nobody needs to be root
    int serial;
    int pci_vendor, pci_device;
    int board_id, mainboard_id;
    int cuda_version, compute_major, compute_minor;
    int cores, ai_cpus;
    int core_mhz, memory_mhz;
    int idle_watts, peak_watts;
    int context_mib;
    int chip_count;
    struct chip chips[MAX_CHIPS];
    int directory; // an open descriptor of the state directory
};

extern struct server server;

bool server_open(const char *state_directory);
// Opens the state beside the calling library, or else /.simcard. False if there is none, or if it
// holds another vendor's cards.
bool server_find(const char *vendor);
bool server_has(const char *feature);
bool is_ascend(void);

// Keeps out others who would change the hardware, until the calling block or process ends.
#define LOCK_SERVER()                                                                              \
    UNUSED __attribute__((cleanup(unlock_server))) int server_lock_ = lock_server()
int lock_server(void);
void unlock_server(int *lock);

// Minors of the nodes that belong to no chip.
enum control_node {
    DAVINCI_MANAGER = 255,
    DEVMM_SVM = 254,
    HISI_HDC = 253,
    NVIDIACTL = 255,
    NVIDIA_UVM = 253,
};

// What the calling process can open, at the moment of looking.
struct view {
    bool opens[256], opens_partition[PARTITION_MINORS]; // by minor
    int count;
    const struct chip *chips[MAX_CHIPS];
};

// A vNPU takes its chip's place, for a caller that can open it and not the chip.
struct view view_nodes(void);
void make_partition_node(int minor);
void remove_partition_node(int minor);
// The chip's number within the view, or -1.
int view_number(const struct view *view, const struct chip *chip);

// The calling process's mount namespace, which is how the drivers tell containers apart.
uint64_t own_container(void);
// Root on the host, or in a privileged container.
bool is_privileged(void);
