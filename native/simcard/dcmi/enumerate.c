// Start-up, and the four kinds of id.
#include "core/books.h"
#include "library.h"

#include <stdio.h>
#include <string.h>

enum unit { UNIT_NPU, UNIT_MCU };

struct view visible;

// An ordinary container is not shown a chip that another container has to itself.
static void hide_occupied(struct view *view) {
    int kept = 0;
    for (int number = 0; number < view->count; number++) {
        struct books books;
        books_read(view->chips[number], &books);
        if (!books_exclude(view->chips[number], &books, own_container()))
            view->chips[kept++] = view->chips[number];
    }
    view->count = kept;
}

EXPORT int dcmi_init(void) {
    if (!server_find("ascend") || driver_has_changed())
        return DCMI_INNER_ERROR;
    struct view view = view_nodes();
    if (!view.opens[DAVINCI_MANAGER] || view.count == 0)
        return DCMI_INNER_ERROR;
    if (!is_privileged())
        hide_occupied(&view);
    if (view.count == 0)
        return DCMI_RESOURCE_OCCUPIED;
    visible = view;
    return DCMI_OK;
}

static int check_call(bool parameters_valid) {
    if (!parameters_valid)
        return DCMI_INVALID_PARAMETER;
    return visible.count > 0 && !driver_has_changed() ? DCMI_OK : DCMI_INNER_ERROR;
}

int find_chip(int card, int position, const struct chip **chip) {
    TRY(check_call(card >= 0 && position >= 0));
    for (int number = 0; number < visible.count; number++) {
        *chip = visible.chips[number];
        if ((*chip)->card == card && (*chip)->position == position)
            return DCMI_OK;
    }
    return DCMI_INVALID_DEVICE_ID;
}

int reach_chip(int card, int position, const void *output, const struct chip **chip) {
    TRY(check_call(output != NULL));
    TRY(find_chip(card, position, chip));
    return chip_answers(*chip) ? DCMI_OK : DCMI_NOT_READY;
}

EXPORT int dcmi_get_driver_version(char *text, unsigned size) {
    TRY(check_call(text && size > strlen(server.driver_version)));
    strcpy(text, server.driver_version);
    return DCMI_OK;
}
ALIAS(dcmi_get_dcmi_version, dcmi_get_driver_version);

EXPORT int dcmi_get_card_list(int *count, int *cards, int capacity) {
    TRY(check_call(count && cards));
    int found = 0;
    for (int number = 0; number < visible.count; number++) {
        int card = visible.chips[number]->card;
        if (found > 0 && cards[found - 1] == card)
            continue;
        if (found >= capacity)
            return DCMI_INVALID_PARAMETER;
        cards[found++] = card;
    }
    *count = found;
    return DCMI_OK;
}
ALIAS(dcmi_get_card_num_list, dcmi_get_card_list);

// Counts all chips of the card, also those that the caller cannot open and so cannot ask about.
EXPORT int dcmi_get_device_num_in_card(int card, int *count) {
    TRY(check_call(count != NULL));
    bool listed = false;
    for (int number = 0; number < visible.count; number++)
        listed |= visible.chips[number]->card == card;
    if (!listed)
        return DCMI_INVALID_PARAMETER;
    *count = 0;
    for (int index = 0; index < server.chip_count; index++)
        *count += server.chips[index].card == card;
    return DCMI_OK;
}

EXPORT int dcmi_get_device_id_in_card(int card, int *chip_count, int *mcu_id, int *cpu_id) {
    TRY(check_call(mcu_id && cpu_id));
    TRY(dcmi_get_device_num_in_card(card, chip_count));
    *mcu_id = server_has("mcu") ? *chip_count : -1;
    *cpu_id = -1;
    return DCMI_OK;
}

EXPORT int dcmi_get_device_type(int card, int position, int *unit) {
    int chip_count;
    const struct chip *chip;
    TRY(check_call(unit != NULL));
    TRY(dcmi_get_device_num_in_card(card, &chip_count));
    *unit = server_has("mcu") && position == chip_count ? UNIT_MCU : UNIT_NPU;
    return *unit == UNIT_MCU ? DCMI_OK : find_chip(card, position, &chip);
}

EXPORT int dcmi_get_device_logic_id(int *logic_id, int card, int position) {
    const struct chip *chip;
    TRY(check_call(logic_id != NULL));
    TRY(find_chip(card, position, &chip));
    *logic_id = view_number(&visible, chip);
    return DCMI_OK;
}

EXPORT int dcmi_get_device_phyid_from_logicid(unsigned logic_id, unsigned *physical_id) {
    TRY(check_call(physical_id != NULL));
    if (logic_id >= (unsigned)visible.count)
        return DCMI_INVALID_DEVICE_ID;
    *physical_id = visible.chips[logic_id]->index;
    return DCMI_OK;
}

EXPORT int dcmi_get_device_logicid_from_phyid(unsigned physical_id, unsigned *logic_id) {
    TRY(check_call(logic_id != NULL));
    for (int number = 0; number < visible.count; number++) {
        if ((unsigned)visible.chips[number]->index == physical_id) {
            *logic_id = number;
            return DCMI_OK;
        }
    }
    return DCMI_INVALID_DEVICE_ID;
}

EXPORT int dcmi_get_card_id_device_id_from_logicid(int *card, int *position, unsigned logic_id) {
    unsigned physical_id;
    TRY(check_call(card && position));
    TRY(dcmi_get_device_phyid_from_logicid(logic_id, &physical_id));
    *card = server.chips[physical_id].card;
    *position = server.chips[physical_id].position;
    return DCMI_OK;
}

EXPORT int dcmi_get_card_id_device_id_from_phyid(int *card, int *position, unsigned physical_id) {
    unsigned logic_id;
    TRY(dcmi_get_device_logicid_from_phyid(physical_id, &logic_id));
    return dcmi_get_card_id_device_id_from_logicid(card, position, logic_id);
}
