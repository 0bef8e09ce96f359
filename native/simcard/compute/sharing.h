// Memory that one process exports and another imports. The importer is charged nothing. It gets
// pages of its own, so the two do not see each other's bytes.
#pragma once

#include "physical.h"

// Names a chip and a size. It is as wide as the narrowest of the vendors' handles.
typedef uint64_t ticket;

int export_pointer(const void *address, ticket *exported);
int import_pointer(struct context *context, ticket imported, void **address);
int close_import(void *address);

int export_physical(const struct physical *handle, ticket *exported);
int import_physical(ticket imported, struct physical **physical);
