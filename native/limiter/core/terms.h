/* What a tenant has been granted of one card's time. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "decimal.h"

struct terms {
    int core_percent;
    enum { FIXED_SHARE, ELASTIC, BEST_EFFORT } policy;
    bool high_priority;
};

static inline bool has_floor(struct terms terms) {
    return terms.core_percent > 0 && terms.policy != BEST_EFFORT;
}

static inline bool has_cap(struct terms terms) {
    return terms.core_percent > 0 && terms.policy == FIXED_SHARE;
}

/* Skips what it does not know, so a later release's policy is taken for the strictest. */
static inline void terms_read_line(struct terms *terms, const char *line) {
    static const char cores[] = "core_percent ";
    if (strcmp(line, "policy elastic") == 0) {
        terms->policy = ELASTIC;
    } else if (strcmp(line, "policy best-effort") == 0) {
        terms->policy = BEST_EFFORT;
    } else if (strcmp(line, "priority high") == 0) {
        terms->high_priority = true;
    } else if (strncmp(line, cores, strlen(cores)) == 0) {
        terms->core_percent = decimal(line + strlen(cores), strlen(line) - strlen(cores));
    }
}
