/* What it takes to be a guest in any process of any image. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#error "libkubexpu.so is written for x86-64 and aarch64"
#endif

/*
 * glibc 2.34 moved these from libdl under a new version, which older images lack. They are asked
 * for under none: a version would name libc as their file, and before 2.30 the loader gives up
 * there. They are weak because a program may not have libdl; it then never makes us call them.
 */
#define FROM_ANY_GLIBC(name) __asm__(".weak " #name "\n.symver " #name "," #name "@")

/* The library speaks only to say why it refuses, where the vendor's code cannot. */
#define COMPLAIN(format, ...) dprintf(STDERR_FILENO, "kubexpu: " format "\n", __VA_ARGS__)

/*
 * Defines what a forked child does. It has none of its parent's card memory and maybe a lock that
 * another thread held, so each part abandons its state and starts afresh.
 */
#define IN_FORKED_CHILD(name)                                                                      \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        pthread_atfork(NULL, NULL, name);                                                          \
    }                                                                                              \
    static void name(void)

static inline void unlock_at_exit(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex to the end of the block. */
#define LOCKED(mutex)                                                                              \
    __attribute__((cleanup(unlock_at_exit), unused)) pthread_mutex_t *held_lock =                  \
        (pthread_mutex_lock(mutex), mutex)
