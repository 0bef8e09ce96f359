// `nvidia-smi topo -m`.
#include "smi.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#define SET_WORDS 16
#define WORD_BITS (sizeof(unsigned long) * CHAR_BIT)

// With a peer, counts the links that end there. Without, those that end at a switch.
static int count_links(const struct gpu *gpu, const struct gpu *peer) {
    int count = 0, end;
    struct nvml_pci_info far;
    for (unsigned link = 0; link < NVML_MAX_LINKS; link++) {
        if (peer)
            count += NVML(nvmlDeviceGetNvLinkRemotePciInfo_v2, gpu->device, link, &far) ==
                         NVML_SUCCESS &&
                     strcmp(far.bus_id, read_property(peer, "pci.bus_id").text) == 0;
        else
            count += NVML(nvmlDeviceGetNvLinkRemoteDeviceType, gpu->device, link, &end) ==
                         NVML_SUCCESS &&
                     end == NVML_END_SWITCH;
    }
    return count;
}

static void print_path(const struct gpu *one, const struct gpu *other) {
    static const char *const names[] = {
        [NVML_SAME_BOARD] = " X ",  [NVML_ONE_SWITCH] = "PIX", [NVML_SEVERAL_SWITCHES] = "PXB",
        [NVML_HOST_BRIDGE] = "PHB", [NVML_NUMA_NODE] = "NODE", [NVML_SYSTEM] = "SYS",
    };
    int links = count_links(one, other) + smaller(count_links(one, NULL), count_links(other, NULL));
    int level = NVML_SYSTEM;
    NVML(nvmlDeviceGetTopologyCommonAncestor, one->device, other->device, &level);
    if (one != other && links > 0)
        printf("\tNV%d", links);
    else
        printf("\t%s", names[level]);
}

static bool has_bit(const unsigned long *set, size_t bit) {
    return bit < SET_WORDS * WORD_BITS && (set[bit / WORD_BITS] >> bit % WORD_BITS & 1);
}

static void print_ranges(const unsigned long *set) {
    char separator = '\t';
    for (size_t bit = 0; bit < SET_WORDS * WORD_BITS; bit++) {
        if (!has_bit(set, bit))
            continue;
        size_t first = bit;
        while (has_bit(set, bit + 1))
            bit++;
        printf("%c%zu", separator, first);
        if (bit > first)
            printf("-%zu", bit);
        separator = ',';
    }
}

int print_topology(const struct gpus *gpus) {
    FOR_EACH_GPU(gpu, gpus) {
        printf("\tGPU%u", gpu->index);
    }
    puts("\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID");
    FOR_EACH_GPU(gpu, gpus) {
        printf("GPU%u", gpu->index);
        FOR_EACH_GPU(other, gpus) {
            print_path(gpu, other);
        }
        unsigned long cpus[SET_WORDS] = {0}, nodes[SET_WORDS] = {0};
        NVML(nvmlDeviceGetCpuAffinity, gpu->device, SET_WORDS, cpus);
        NVML(nvmlDeviceGetMemoryAffinity, gpu->device, SET_WORDS, nodes, 0);
        print_ranges(cpus);
        print_ranges(nodes);
        puts("\t\tN/A");
    }
    puts("\nLegend:\n\n"
         "  X    = Self\n"
         "  SYS  = Over PCIe and between NUMA nodes\n"
         "  NODE = Over PCIe and between the host bridges of one NUMA node\n"
         "  PHB  = Over PCIe and one host bridge\n"
         "  PXB  = Over several PCIe bridges\n"
         "  PIX  = Over at most one PCIe bridge\n"
         "  NV#  = Over # NVLinks");
    return DONE;
}
