/* FIPS 180-4. Written out because this program is static and links nothing but libc. */
#include "sha256.h"

#include <stdint.h>
#include <string.h>

#include "report.h"

enum { BLOCK = 64, ROUNDS = 64 };

static unsigned prime_after(unsigned number) {
    number++;
    for (unsigned divisor = 2; divisor < number; divisor++) {
        if (number % divisor == 0) {
            return prime_after(number);
        }
    }
    return number;
}

/* The standard's constants: the first 32 fractional bits of the roots of the first primes. */
static void fill_with_roots(uint32_t *words, int count, int degree) {
    for (unsigned prime = 2; count-- > 0; prime = prime_after(prime)) {
        uint64_t root = 0;
        for (uint64_t bit = UINT64_C(1) << 35; bit; bit >>= 1) {
            unsigned __int128 power = 1;
            for (int i = 0; i < degree; i++) {
                power *= root | bit;
            }
            root |= power <= (unsigned __int128)prime << 32 * degree ? bit : 0;
        }
        *words++ = (uint32_t)root;
    }
}

static uint32_t turn(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static void absorb(uint32_t hash[8], const uint32_t constants[ROUNDS], const unsigned char *block) {
    uint32_t words[ROUNDS], v[8];
    for (int i = 0; i < 16; i++, block += 4) {
        words[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
    }
    for (int i = 16; i < ROUNDS; i++) {
        uint32_t far = words[i - 15], near = words[i - 2];
        words[i] = words[i - 16] + (turn(far, 7) ^ turn(far, 18) ^ far >> 3) + words[i - 7] +
                   (turn(near, 17) ^ turn(near, 19) ^ near >> 10);
    }
    memcpy(v, hash, sizeof v);
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
        uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
        uint32_t first = v[7] + (turn(v[4], 6) ^ turn(v[4], 11) ^ turn(v[4], 25)) + choice +
                         constants[i] + words[i];
        uint32_t second = (turn(v[0], 2) ^ turn(v[0], 13) ^ turn(v[0], 22)) + majority;
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first;
        v[0] = first + second;
    }
    for (int i = 0; i < 8; i++) {
        hash[i] += v[i];
    }
}

char *sha256(const char *bytes, size_t length) {
    uint32_t hash[8], constants[ROUNDS];
    fill_with_roots(hash, 8, 2);
    fill_with_roots(constants, ROUNDS, 3);

    size_t padded_length = (length + 8) / BLOCK * BLOCK + BLOCK;
    unsigned char *padded = memset(resized(NULL, padded_length), 0, padded_length);
    memcpy(padded, bytes, length);
    padded[length] = 0x80;
    for (int i = 0; i < 8; i++) {
        padded[padded_length - 1 - i] = (unsigned char)((uint64_t)length * 8 >> 8 * i);
    }
    for (size_t done = 0; done < padded_length; done += BLOCK) {
        absorb(hash, constants, padded + done);
    }
    return formatted("%08x%08x%08x%08x%08x%08x%08x%08x", hash[0], hash[1], hash[2], hash[3],
                     hash[4], hash[5], hash[6], hash[7]);
}
