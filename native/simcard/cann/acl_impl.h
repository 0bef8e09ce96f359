// The calls of libacl_rt_impl.so.
#pragma once

#include "core/basics.h"
#include "runtime.h"

struct acl_memory_properties {
    uint32_t handle_type, allocation_type, memory_kind;
    uint32_t location_id, location_type;
    uint64_t reserve;
};

struct acl_pool_properties {
    uint32_t allocation_type, handle_type;
    uint32_t location_id, location_type;
    size_t largest_size;
    uint8_t reserve[32];
};

#define CALL(name, parameters, arguments) EXPORT int name##Impl parameters;
#define RELAY(name, parameters, arguments, runtime_call) CALL(name, parameters, arguments)
#include "acl_calls.inc"
#undef CALL
#undef RELAY

EXPORT const char *aclrtGetSocNameImpl(void);
