#include "process.h"
#include "contexts.h"

#include <search.h>
#include <stdlib.h>

// With glibc, a mutex or a condition that is all zeroes is initialised.
struct process process;

static void forget_parent(void) {
    memset(&process, 0, sizeof process);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_parent);
}

bool lock_driver(void) {
    return pthread_mutex_lock(&process.lock) == 0;
}

void unlock_driver(bool *locked UNUSED) {
    pthread_mutex_unlock(&process.lock);
}

static int by_address(const void *one, const void *other) {
    return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

void *object_new(size_t size, enum kind kind, struct context *owner, void (*release)(void *)) {
    struct object *object = calloc(1, size);
    if (!object || !tsearch(object, &process.handles, by_address)) {
        free(object);
        return NULL;
    }
    *object = (struct object){.kind = kind, .context = owner, .release = release};
    struct object_list *siblings = owner ? &owner->owned[kind] : &process.owned[kind];
    LIST_INSERT_HEAD(siblings, object, siblings);
    return object;
}

void *object_find(const void *handle, enum kind kind) {
    struct object **found = tfind(handle, &process.handles, by_address);
    return found && (*found)->kind == kind ? *found : NULL;
}

void object_destroy(void *handle) {
    struct object *object = handle;
    tdelete(object, &process.handles, by_address);
    LIST_REMOVE(object, siblings);
    if (object->release)
        object->release(object);
    free(object);
}

int handle_destroy(void *handle, enum kind kind) {
    if (!object_find(handle, kind))
        return errors.bad_handle;
    object_destroy(handle);
    return 0;
}
