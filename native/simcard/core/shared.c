#include "shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct shared *shared;

// Never closed: closing any descriptor of a file drops all of a process's record locks on it,
// also those that another of these libraries took.
static int shared_file = -1;

bool shared_map(void) {
    if (shared_file < 0)
        shared_file = openat(server.directory, "chips", O_RDWR | O_CLOEXEC);
    struct stat status;
    if (shared_file < 0 || fstat(shared_file, &status) != 0)
        return false;
    if ((size_t)status.st_size < sizeof *shared && ftruncate(shared_file, sizeof *shared) != 0)
        return false;
    void *memory = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
    if (memory == MAP_FAILED)
        return false;
    // The file is nearly all holes, which read-ahead would fill with zeroed pages.
    madvise(memory, sizeof *shared, MADV_RANDOM);
    shared = memory;
    return true;
}

static struct flock seat_lock(const struct chip *chip, int seat, short type) {
    return (struct flock){.l_type = type, .l_start = chip->index * MAX_TENANTS + seat, .l_len = 1};
}

int seat_take(const struct chip *chip) {
    for (int seat = 0; seat < MAX_TENANTS; seat++) {
        struct flock lock = seat_lock(chip, seat, F_WRLCK);
        if (seat_holder(chip, seat) == NOBODY && fcntl(shared_file, F_SETLK, &lock) == 0)
            return seat;
    }
    return NOBODY;
}

void seat_leave(const struct chip *chip, int seat) {
    struct flock lock = seat_lock(chip, seat, F_UNLCK);
    fcntl(shared_file, F_SETLK, &lock);
}

int seat_holder(const struct chip *chip, int seat) {
    // Unlike F_GETLK, this form also reports the caller's own locks.
    struct flock lock = seat_lock(chip, seat, F_WRLCK);
    if (fcntl(shared_file, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return NOBODY;
    return lock.l_pid;
}
