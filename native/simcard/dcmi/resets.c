// Resets, which take other chips with them.
#include "core/resets.h"
#include "library.h"

#define NO_PARTNER (-1)

enum channel { OUT_OF_BAND, IN_BAND };
enum boot_status { BOOT_OS = 2, BOOT_FULLY_UP = 16 };

static int partner_card(const struct chip *chip) {
    return server_has("sio") ? chip->card ^ 1 : NO_PARTNER;
}

static bool goes_with(const struct chip *chip, const struct chip *other) {
    if (server_has("reset-all"))
        return true;
    if (server_has("hccs"))
        return other->fabric == chip->fabric;
    if (server_has("reset-card"))
        return other->card == chip->card || other->card == partner_card(chip);
    return other == chip;
}

EXPORT int dcmi_get_netdev_brother_device(int card, int position, int *partner) {
    const struct chip *chip;
    TRY(find_chip(card, position, &chip));
    TRY(require("sio"));
    if (!partner)
        return DCMI_INVALID_PARAMETER;
    *partner = partner_card(chip);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_boot_status(int card, int position, int *status) {
    const struct chip *chip;
    TRY(find_chip(card, position, &chip));
    if (status && chip_is_booting(chip)) {
        *status = BOOT_OS;
        return DCMI_OK;
    }
    TRY(reach_chip(card, position, status, &chip));
    *status = BOOT_FULLY_UP;
    return DCMI_OK;
}

// The two chips of a 300I Duo are one machine, which is reset through the first.
static int find_reset_chip(int card, int position, const struct chip **chip) {
    TRY(find_own_chip(card, position, chip));
    bool is_duo = server_has("reset-card") && !server_has("sio");
    return is_duo && position != 0 ? DCMI_NOT_SUPPORTED : DCMI_OK;
}

static int find_idle_chip(int card, int position, const struct chip **chip) {
    TRY(find_reset_chip(card, position, chip));
    return chip_in_use(*chip) ? DCMI_RESOURCE_OCCUPIED : DCMI_OK;
}

EXPORT int dcmi_pre_reset_soc(int card, int position) {
    const struct chip *chip;
    TRY(find_idle_chip(card, position, &chip));
    division_of(chip)->unplugged = true;
    return DCMI_OK;
}

// Only the chip that is named must be idle. Whoever uses the others loses their work.
EXPORT int dcmi_set_device_reset(int card, int position, int channel) {
    const struct chip *chip;
    TRY(find_idle_chip(card, position, &chip));
    if (channel != IN_BAND && channel != OUT_OF_BAND)
        return DCMI_INVALID_PARAMETER;
    if (channel == IN_BAND ? !chip_answers(chip) : !division_of(chip)->unplugged)
        return DCMI_RESET_FAILED;
    LOCK_SERVER();
    for (const struct chip *other = server.chips; other < server.chips + server.chip_count; other++)
        if (goes_with(chip, other))
            chip_reset(other);
    division_of(chip)->unplugged = channel == OUT_OF_BAND;
    return DCMI_OK;
}

EXPORT int dcmi_rescan_soc(int card, int position) {
    const struct chip *chip;
    TRY(find_reset_chip(card, position, &chip));
    division_of(chip)->unplugged = false;
    return DCMI_OK;
}
