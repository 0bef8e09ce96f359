// libacl_rt.so and libascendcl.so: each public call goes to its Impl, through the dynamic linker.
#include "acl_impl.h"

#define CALL(name, parameters, arguments)                                                          \
    EXPORT int name parameters {                                                                   \
        return name##Impl arguments;                                                               \
    }
#define RELAY(name, parameters, arguments, runtime_call) CALL(name, parameters, arguments)
#include "acl_calls.inc"

EXPORT const char *aclrtGetSocName(void) {
    return aclrtGetSocNameImpl();
}
