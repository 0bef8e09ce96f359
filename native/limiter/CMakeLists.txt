add_library(kubexpu SHARED
  core/charge.c core/context.c core/dlsym.c core/holdings.c core/pointers.c core/pools.c
  core/slice.c core/symbol.c core/table.c core/usage.c
  cann/dcmi.c cann/devices.c cann/launches.c cann/management.c cann/memory.c cann/physical.c
  cann/pools.c
  cuda/arrays.c cuda/contexts.c cuda/graph_calls.c cuda/graphs.c cuda/launches.c cuda/lookup.c
  cuda/memory.c cuda/nvml.c cuda/pools.c cuda/waits.c)
add_subdirectory(compute)
target_include_directories(kubexpu PRIVATE .)
set_target_properties(kubexpu PROPERTIES C_VISIBILITY_PRESET hidden)
# The address of a hook must be this library's, whoever else defines the name.
target_link_options(kubexpu PRIVATE -Wl,-Bsymbolic-functions)
install(TARGETS kubexpu LIBRARY DESTINATION .)
install(SCRIPT stamp.cmake)
