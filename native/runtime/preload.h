#pragma once

/*
 * The createContainer hook `preload CLAIM_DIR`, for a slice. CLAIM_DIR/ld.so.preload is mounted
 * over the image's /etc/ld.so.preload already; this makes it name the limiter and then whatever the
 * hidden file names. It fails if the limiter is damaged, which the loader would only warn of.
 *
 * It runs as root, with the container's mounts in place and the host's root still its own, on an
 * image that nobody has vouched for.
 */
void write_preload(int count, char **arguments);
