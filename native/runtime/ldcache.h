#pragma once

/*
 * The createContainer hook `update-ldcache LDCONFIG DIR...`: makes the container's loader find
 * the libraries in the DIRs by name, whatever the environment. No links are made, so a library
 * must be there under its SONAME.
 *
 * It runs as root, with the container's mounts in place and the host's root still its own, on an
 * image that nobody has vouched for.
 */
void update_ldcache(int count, char **arguments);
