/* Prints the limiter's reading of the file `limits` that lies beside this program. */
#include <stdio.h>

#include "usage.h"

const char *usage_open(const char *path) {
    (void)path;
    return NULL;
}

int main(void) {
    const struct card *card;
    for (int position = 0; (card = slice_card_at(position)); position++) {
        printf("%d %llu %d %s\n", card->index, (unsigned long long)card->memory_bytes >> 20,
               card->core_percent, card->uuid);
    }
}
