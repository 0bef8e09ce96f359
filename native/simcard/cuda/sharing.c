// Memory that is shared between processes.
#include "compute/sharing.h"
#include "library.h"

#include <linux/memfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILE_DESCRIPTOR_HANDLE 1

struct ipc_handle {
    ticket ticket;
    char reserved[56];
};

EXPORT int cuIpcGetMemHandle(struct ipc_handle *handle, void *address) {
    ENTER(handle);
    *handle = (struct ipc_handle){0};
    return export_pointer(address, &handle->ticket);
}

EXPORT int cuIpcOpenMemHandle_v2(void **address, struct ipc_handle handle, unsigned flags UNUSED) {
    ENTER_CONTEXT(context, address);
    return import_pointer(context, handle.ticket, address);
}

EXPORT int cuIpcCloseMemHandle(void *address) {
    ENTER(true);
    return close_import(address);
}

EXPORT int cuMemExportToShareableHandle(int *descriptor, struct physical *physical, int type,
                                        uint64_t flags) {
    ENTER(descriptor && type == FILE_DESCRIPTOR_HANDLE && flags == 0);
    ticket exported;
    TRY(export_physical(physical, &exported));
    *descriptor = syscall(SYS_memfd_create, "exported", MFD_CLOEXEC); // glibc 2.17 has no wrapper.
    return write(*descriptor, &exported, sizeof exported) > 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

EXPORT int cuMemImportFromShareableHandle(struct physical **physical, void *descriptor, int type) {
    ticket imported;
    ENTER(physical && type == FILE_DESCRIPTOR_HANDLE &&
          pread((intptr_t)descriptor, &imported, sizeof imported, 0) == sizeof imported);
    return import_physical(imported, physical);
}
