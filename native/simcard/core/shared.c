#include "shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct shared *shared;

// Never closed: closing any descriptor of a file drops all of a process's record locks on it,
// also those that another of these libraries took.
static int shared_file = -1;

#define PARTITIONS_OFFSET (128 * MIB)
_Static_assert(sizeof(struct shared) <= PARTITIONS_OFFSET, "the two parts of the file overlap");

static struct account *_Atomic partition_accounts;
static uint32_t driver_changes_seen;

static void *map_part(uint64_t offset, size_t size) {
    struct stat status;
    if (shared_file < 0 || fstat(shared_file, &status) != 0)
        return NULL;
    // Unlike truncating, this cannot undo what another process adds meanwhile.
    if ((uint64_t)status.st_size < offset + size && pwrite(shared_file, "", 1, offset + size) != 1)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, offset);
    if (memory == MAP_FAILED)
        return NULL;
    // The file is nearly all holes, which read-ahead would fill with zeroed pages.
    madvise(memory, size, MADV_RANDOM);
    return memory;
}

bool shared_map(void) {
    if (shared_file < 0)
        shared_file = openat(server.directory, "chips", O_RDWR | O_CLOEXEC);
    struct shared *mapped = map_part(0, sizeof *shared);
    if (mapped)
        driver_changes_seen = mapped->driver_changes;
    return (shared = mapped) != NULL;
}

bool shared_map_partitions(void) {
    if (!partition_accounts)
        partition_accounts = map_part(PARTITIONS_OFFSET,
                                      sizeof(struct account) * server.chip_count * MAX_PARTITIONS);
    return partition_accounts != NULL;
}

bool driver_has_changed(void) {
    return shared->driver_changes != driver_changes_seen;
}

static int partition_number(const struct chip *part) {
    return part->index * MAX_PARTITIONS + part->slot;
}

struct account *account_of(const struct chip *chip) {
    return chip->parent ? &partition_accounts[partition_number(chip)] : &shared_chip(chip)->account;
}

static struct flock seat_lock(const struct chip *chip, int seat, short type) {
    int row = chip->parent ? MAX_CHIPS + partition_number(chip) : chip->index;
    return (struct flock){.l_type = type, .l_start = row * MAX_TENANTS + seat, .l_len = 1};
}

// This form of lock also conflicts with the caller's own seats.
static bool lock_all_seats(const struct chip *chip, short type) {
    struct flock lock = seat_lock(chip, 0, type);
    lock.l_len = MAX_TENANTS;
    return fcntl(shared_file, F_OFD_SETLK, &lock) == 0;
}

bool seats_close(const struct chip *chip) {
    return lock_all_seats(chip, F_WRLCK);
}

void seats_open(const struct chip *chip) {
    lock_all_seats(chip, F_UNLCK);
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
