/*
 * kubexpu-runtime stands in front of runc, or of a vendor's runtime, and does what CDI would. It
 * edits the containers that have claimed cards or would help themselves, and passes on everything
 * else.
 */
#include <string.h>

#include "bundle.h"
#include "command.h"
#include "ldcache.h"
#include "next.h"
#include "preload.h"
#include "report.h"

int main(int argc, char **argv) {
    if (argc < 1) {
        fail("started without a name");
    }
    if (argc > 1 && strcmp(argv[1], "update-ldcache") == 0) {
        update_ldcache(argc - 2, argv + 2);
        return 0;
    }
    if (argc > 1 && strcmp(argv[1], "preload") == 0) {
        write_preload(argc - 2, argv + 2);
        return 0;
    }
    struct command command = parse_command(argv + 1);
    report_to_log(command.log, command.log_as_json);
    if (command.creates_container) {
        edit_bundle(command.bundle, next_runtime_name(argv[0]));
    }
    exec_next_runtime(argv);
}
