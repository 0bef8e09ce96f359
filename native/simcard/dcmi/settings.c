// The calls that change a chip. All of them need root on the host or a privileged container.
#include "core/partitions.h"
#include "library.h"

#include <stdio.h>

int check_change(unsigned flag) {
    if (visible.count == 0)
        return DCMI_INNER_ERROR;
    if (!is_privileged())
        return DCMI_NOT_PERMITTED;
    return flag <= 1 ? DCMI_OK : DCMI_INVALID_PARAMETER;
}

int check_query(const void *output) {
    if (visible.count == 0)
        return DCMI_INNER_ERROR;
    return output ? DCMI_OK : DCMI_INVALID_PARAMETER;
}

int find_own_chip(int card, int position, const struct chip **chip) {
    TRY(check_change(0));
    TRY(find_chip(card, position, chip));
    return (*chip)->parent ? DCMI_NOT_PERMITTED : DCMI_OK;
}

static int require_sharing(void) {
    int major = 0, minor = 0;
    sscanf(server.driver_version, "%d.%d", &major, &minor);
    bool is_old = major < 25 || (major == 25 && minor < 5);
    return server_has("shares-from-25.5") && is_old ? DCMI_NOT_SUPPORTED : DCMI_OK;
}

EXPORT int dcmi_get_device_share_enable(int card, int position, int *enabled) {
    REACH(chip, enabled);
    TRY(require_sharing());
    *enabled = shared_chip(chip)->share_enabled;
    return DCMI_OK;
}

#define FOR_EACH_SHARING_WITH(other, chip)                                                         \
    for (const struct chip *other = server.chips; other < server.chips + server.chip_count;        \
         other++)                                                                                  \
        if (other->index == chip->index || (server_has("sio") && other->card == chip->card))

EXPORT int dcmi_set_device_share_enable(int card, int position, int enabled) {
    TRY(check_change(enabled));
    REACH(chip, &enabled);
    TRY(require_sharing());
    LOCK_SERVER();
    FOR_EACH_SHARING_WITH(other, chip) {
        if (enabled && chip_is_split(other))
            return DCMI_NOT_PERMITTED;
    }
    FOR_EACH_SHARING_WITH(other, chip) {
        shared_chip(other)->share_enabled = enabled;
    }
    return DCMI_OK;
}

EXPORT int dcmi_get_device_share_config_recover_mode(unsigned *mode) {
    TRY(check_query(mode));
    *mode = shared->share_survives_reboot;
    return DCMI_OK;
}

EXPORT int dcmi_set_device_share_config_recover_mode(unsigned mode) {
    TRY(check_change(mode));
    shared->share_survives_reboot = mode;
    return DCMI_OK;
}

EXPORT int dcmi_get_multi_die_policy(unsigned *policy) {
    TRY(check_query(policy));
    TRY(require("sio"));
    *policy = shared->multi_die_policy;
    return DCMI_OK;
}

EXPORT int dcmi_set_multi_die_policy(unsigned policy) {
    TRY(check_change(policy));
    TRY(require("sio"));
    shared->multi_die_policy = policy;
    return DCMI_OK;
}

EXPORT int dcmi_set_device_ip(int card, int position, int port_type, int port,
                              struct dcmi_ip_addr *address, struct dcmi_ip_addr *mask) {
    TRY(check_change(0));
    REACH(chip, address);
    TRY(require("roce"));
    if (!mask || port != 0)
        return DCMI_INVALID_PARAMETER;
    if (port_type != DCMI_PORT_ROCE || address->ip_type != 0)
        return DCMI_NOT_SUPPORTED;
    uint32_t words[2];
    memcpy(&words[0], address->bytes, sizeof words[0]);
    memcpy(&words[1], mask->bytes, sizeof words[1]);
    shared_chip(chip)->address = words[0];
    shared_chip(chip)->netmask = words[1];
    shared_chip(chip)->readdressed = true;
    return DCMI_OK;
}
