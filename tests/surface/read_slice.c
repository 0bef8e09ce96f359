/* Prints a slice's shared files as the limiter's own readers see them: read_slice DIRECTORY */
#include <stdio.h>

#include "compute/neighbours.c"

int main(int count, char **arguments) {
    static struct board board;
    struct neighbour neighbour = {.notice_count = 1};
    int directory = count == 2 ? open(arguments[1], O_RDONLY) : -1;
    neighbour.board_file = openat(directory, "turns", ACCESS);
    if (!read_terms(directory, "terms", &neighbour.terms) || copy_board(&neighbour, &board) != 1) {
        return 1;
    }
    struct doings doings;
    nanos age = notice_read(board.notices, &doings, 1200 * SECOND);
    printf("cores=%d capped=%d high=%d ", neighbour.terms.core_percent, has_cap(neighbour.terms),
           neighbour.terms.high_priority);
    printf("bell=%u paid_until=%lld owner=%llu ", board.bell, (long long)board.paid_until,
           (unsigned long long)board.notices->owner);
    printf("age=%lld since=%lld busy_from=%lld busy_until=%lld ", (long long)age,
           (long long)doings.since, (long long)doings.busy_from, (long long)doings.busy_until);
    printf("away=%d borrowing=%d pace=%d overdue=%d\n", doings.stance == AWAY,
           doings.claim == BORROWING, doings.pace, doings.overdue);
    return 0;
}
