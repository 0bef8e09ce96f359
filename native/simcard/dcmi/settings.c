// The calls that change a chip. All of them need root on the host or a privileged container.
#include "library.h"

static int check_change(unsigned flag) {
    if (visible.count == 0)
        return DCMI_INNER_ERROR;
    if (!is_privileged())
        return DCMI_NOT_PERMITTED;
    return flag <= 1 ? DCMI_OK : DCMI_INVALID_PARAMETER;
}

static int check_query(const void *output) {
    if (visible.count == 0)
        return DCMI_INNER_ERROR;
    return output ? DCMI_OK : DCMI_INVALID_PARAMETER;
}

EXPORT int dcmi_get_device_share_enable(int card, int position, int *enabled) {
    REACH(chip, enabled);
    *enabled = shared_chip(chip)->share_enabled;
    return DCMI_OK;
}

EXPORT int dcmi_set_device_share_enable(int card, int position, int enabled) {
    TRY(check_change(enabled));
    REACH(chip, &enabled);
    for (const struct chip *other = server.chips; other < server.chips + server.chip_count; other++)
        if (other == chip || (server_has("sio") && other->card == card))
            shared_chip(other)->share_enabled = enabled;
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

// Hard splits and resets are not simulated. The real library exports these on every product, and
// answers as here where the product lacks them.
static int not_supported(void) {
    return DCMI_NOT_SUPPORTED;
}
ALIAS(dcmi_create_vdevice, not_supported);
ALIAS(dcmi_set_destroy_vdevice, not_supported);
ALIAS(dcmi_set_device_reset, not_supported);
ALIAS(dcmi_pre_reset_soc, not_supported);
ALIAS(dcmi_rescan_soc, not_supported);
