/* Prints the wrapper's reading of a JSON text: as it writes it back, and with its strings decoded.
 */
#include <stdio.h>
#include <unistd.h>

#include "files.h"

static void forget_spellings(struct json *value) {
    if (json_is(value, JSON_STRING)) {
        value->spelling = NULL;
    }
    for (size_t i = 0; value && i < value->count; i++) {
        forget_spellings(value->items[i].key);
        forget_spellings(value->items[i].value);
    }
}

int main(void) {
    struct json *value = parse_or_fail(read_descriptor(STDIN_FILENO, "the text"), "the text");
    puts(json_text(value));
    forget_spellings(value);
    puts(json_text(value));
}
