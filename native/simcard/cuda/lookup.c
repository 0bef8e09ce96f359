// The table behind cuGetProcAddress. It holds this library's own functions, whatever is preloaded.
#include "lookup.h"
#include "core/basics.h"

#include <string.h>

#define CALL(name, symbol, since) extern any_call symbol;
#define TWINS(name, symbol, since, suffix) extern any_call symbol, symbol##suffix;
#include "calls.inc"
#undef CALL
#undef TWINS

// No per-thread form is older than this.
#define FIRST_PER_THREAD 7000

static const struct entry {
    const char *name;
    int since;
    any_call *legacy, *per_thread;
} entries[] = {
#define CALL(name, symbol, since) {#name, since, symbol, symbol},
#define TWINS(name, symbol, since, suffix) {#name, since, symbol, symbol##suffix},
#include "calls.inc"
};

enum lookup_status look_up(const char *name, int version, bool per_thread, any_call **call) {
    enum lookup_status status = NAME_UNKNOWN;
    *call = NULL;
    // A name's entries are oldest first, so the last that fits wins.
    for (const struct entry *entry = entries; entry < entries + LENGTH(entries); entry++) {
        if (strcmp(entry->name, name) != 0)
            continue;
        bool is_twin = per_thread && entry->per_thread != entry->legacy;
        if (entry->since <= version && (!is_twin || FIRST_PER_THREAD <= version))
            *call = per_thread ? entry->per_thread : entry->legacy;
        status = *call ? FOUND : VERSION_TOO_LOW;
    }
    return status;
}
