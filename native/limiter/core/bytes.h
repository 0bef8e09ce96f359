/* Sizes come from the tenant, so sums stick at a size that fits no card instead of wrapping. */
#pragma once

#include <stdint.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TOO_MUCH (UINT64_C(1) << 56)

/* The unit in which both vendors' drivers take memory from a card. */
#define BLOCK_BYTES (2 * MIB)

static inline uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t plus(uint64_t a, uint64_t b) {
    return smaller(smaller(a, TOO_MUCH) + smaller(b, TOO_MUCH), TOO_MUCH);
}

static inline uint64_t times(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? TOO_MUCH : smaller(product, TOO_MUCH);
}

/* `unit` is a power of two. */
static inline uint64_t round_up(uint64_t bytes, uint64_t unit) {
    return plus(bytes, unit - 1) & ~(unit - 1);
}
