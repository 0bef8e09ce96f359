#include "slice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bytes.h"
#include "decimal.h"
#include "process.h"
#include "usage.h"

FROM_ANY_GLIBC(dladdr);

enum { MAX_FILE_BYTES = 64 * 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum { UNREAD, USABLE, BROKEN } state;
static struct card cards[MAX_CARDS];
static int card_count;
static struct terms terms;
static char vendor[32], tenant[256];

IN_FORKED_CHILD(free_lock) {
    pthread_mutex_init(&lock, NULL);
}

static char *after(char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* The readers return what is wrong, or null. They skip what a later release has added. */
static const char *read_card(char *fields) {
    int index = -1, memory_mib = -1, core_percent = -1;
    char *uuid = NULL, *value;
    while (fields && !(uuid = after(fields, "uuid="))) {
        char *field = strsep(&fields, " ");
        if ((value = after(field, "index="))) {
            index = decimal(value, strlen(value));
        } else if ((value = after(field, "memory_mib="))) {
            memory_mib = decimal(value, strlen(value));
        } else if ((value = after(field, "core_percent="))) {
            core_percent = decimal(value, strlen(value));
        }
    }
    if (index < 0 || memory_mib < 1 || core_percent < 0 || core_percent > 100 || !uuid || !*uuid ||
        strlen(uuid) > MAX_UUID_LENGTH) {
        return "a card lacks a valid index, memory_mib, core_percent or uuid";
    }
    if (card_count == MAX_CARDS) {
        return "it has too many cards";
    }
    cards[card_count] = (struct card){card_count, index, "", memory_mib * MIB, core_percent};
    strcpy(cards[card_count++].uuid, uuid);
    return NULL;
}

static const char *read_lines(char *text) {
    if (strcmp(strsep(&text, "\n"), "kubexpu-limits 1") != 0) {
        return "it does not start with \"kubexpu-limits 1\"";
    }
    card_count = 0;
    for (char *line, *fields; (line = strsep(&text, "\n"));) {
        const char *problem;
        if ((fields = after(line, "vendor "))) {
            snprintf(vendor, sizeof vendor, "%s", fields);
        } else if ((fields = after(line, "card ")) && (problem = read_card(fields))) {
            return problem;
        } else if ((fields = after(line, "tenant "))) {
            snprintf(tenant, sizeof tenant, "%s", fields);
        } else if (strcmp(line, "end") == 0) {
            return !*vendor || card_count == 0 ? "it names no vendor or no card" : NULL;
        } else {
            terms_read_line(&terms, line);
        }
    }
    return "it is cut short";
}

static const char *read_limits(const char *path) {
    char *text = calloc(1, MAX_FILE_BYTES + 1);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool was_read = text && file >= 0 && read(file, text, MAX_FILE_BYTES) >= 0;
    const char *problem = was_read ? read_lines(text) : strerror(errno);
    close(file);
    free(text);
    return problem;
}

/* The environment is the tenant's, and has no say. */
char *slice_path(const char *name) {
    Dl_info self;
    const char *slash = dladdr(cards, &self) ? strrchr(self.dli_fname, '/') : NULL;
    char *path;
    if (!slash ||
        asprintf(&path, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname, name) < 0) {
        return NULL;
    }
    return path;
}

static bool use_file(const char *name, const char *(*use)(const char *path)) {
    char *path = slice_path(name);
    const char *problem = path ? use(path) : "the library cannot tell where it was loaded from";
    if (problem) {
        COMPLAIN("every card is refused, because %s cannot be used: %s", path ? path : name,
                 problem);
    }
    free(path);
    return !problem;
}

static bool is_usable(void) {
    if (state == UNREAD) {
        LOCKED(&lock);
        if (state == UNREAD) {
            state =
                use_file("limits", read_limits) && use_file("usage", usage_open) ? USABLE : BROKEN;
        }
    }
    return state == USABLE;
}

static int cards_of(const char *wanted) {
    return is_usable() && strcmp(vendor, wanted) == 0 ? card_count : 0;
}

const struct card *slice_card_at(int position) {
    return is_usable() && position < card_count ? &cards[position] : NULL;
}

struct terms slice_terms(const struct card *card) {
    return (struct terms){card->core_percent, terms.policy, terms.high_priority};
}

const char *slice_tenant(void) {
    return tenant;
}

const struct card *slice_card_by_index(const char *of_vendor, int index) {
    for (int i = cards_of(of_vendor); i-- > 0;) {
        if (cards[i].index == index) {
            return &cards[i];
        }
    }
    return NULL;
}

const struct card *slice_card_by_uuid(const char *of_vendor, const char *uuid) {
    for (int i = cards_of(of_vendor); i-- > 0;) {
        if (strcasecmp(cards[i].uuid, uuid) == 0) {
            return &cards[i];
        }
    }
    return NULL;
}
