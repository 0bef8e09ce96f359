#include "watcher.h"

#include <signal.h>

#include "core/process.h"
#include "core/symbol.h"

#define IDLE_LIFE SECOND

typedef int thread_creator(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

/* Before glibc 2.34 this is in a library that the program may lack, or have loaded locally. */
static const struct library THREADS = {.files = {"libpthread.so.0"}, .load_if_absent = true};
static struct symbol creator = {.name = "pthread_create", .library = &THREADS};

static void doze(struct gate *gate, nanos duration) {
    struct bell bell = {&gate->watcher_bell, gate->watcher_bell};
    pthread_mutex_unlock(&gate->lock);
    bell_wait(bell, duration);
    pthread_mutex_lock(&gate->lock);
}

static void *watch(void *argument) {
    struct gate *gate = argument;
    inside_hook = true;
    LOCKED(&gate->lock);
    while (gate->watcher != WATCHER_DISMISSED) {
        if (gate->self.doings.stance == HOLDING) {
            gate->watcher = WATCHER_AWAKE;
            gate_tend(gate, true);
            doze(gate, gate_next_check(gate, gate->tended_at));
        } else if (clock_now() - gate->tended_at < IDLE_LIFE) {
            gate->watcher = WATCHER_PARKED;
            doze(gate, IDLE_LIFE);
        } else {
            gate->watcher = NO_WATCHER;
            break;
        }
    }
    return NULL;
}

bool watcher_start(struct gate *gate) {
    if (gate->watcher != NO_WATCHER) {
        return true;
    }
    /* The first definition, so that a sanitizer or a profiler learns of the thread. */
    thread_creator *create = (thread_creator *)libc_dlsym()(RTLD_DEFAULT, creator.name);
    if (!create && !(create = (thread_creator *)symbol_find(&creator))) {
        return false;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* It inherits the mask, and so takes none of the program's signals. */
    sigset_t all, former;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &former);
    pthread_t thread;
    if (create(&thread, &attributes, watch, gate) == 0) {
        gate->watcher = WATCHER_AWAKE;
    }
    sigprocmask(SIG_SETMASK, &former, NULL);
    pthread_attr_destroy(&attributes);
    return gate->watcher != NO_WATCHER;
}

void watcher_wake(struct gate *gate) {
    if (gate->watcher == WATCHER_PARKED) {
        gate->watcher = WATCHER_AWAKE;
        bell_ring(&gate->watcher_bell);
    }
}

void watcher_dismiss(struct gate *gate) {
    /* A signal handler that calls exit may have interrupted the lock's holder. */
    if (inside_hook) {
        return;
    }
    LOCKED(&gate->lock);
    gate->watcher = WATCHER_DISMISSED;
    gate->self.doings = (struct doings){.stance = AWAY};
    board_publish(&gate->post, &gate->self.doings, clock_now());
}
