#pragma once

/* For a hook: the real path of the container's root, found from the state on standard input. */
char *find_rootfs(void);
