#pragma once

/*
 * Becomes the runtime behind the wrapper: $KUBEXPU_NEXT_RUNTIME, else the first line of
 * /etc/kubexpu/next-runtime, else `runc`. A bare name is looked up on PATH. Called through a link
 * named kubexpu-runtime-X, it reads next-runtime-X.
 */
_Noreturn void exec_next_runtime(char **argv);

/* As it is configured, with or without a directory. */
const char *next_runtime_name(const char *called_as);
