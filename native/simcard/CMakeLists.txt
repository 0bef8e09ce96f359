set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(.)
link_libraries(pthread ${CMAKE_DL_LIBS})

# Each library carries a copy of the core, as each real one talks to the kernel by itself.
add_library(simcard_core STATIC
  core/books.c core/faults.c core/readings.c core/server.c core/shared.c core/timeslices.c
  core/view.c)

# A library whose file name is its SONAME, because wheels hold no links. Calls inside it never
# reach a preloaded hook, and it stays loaded, since it may hold seats and threads.
function(add_vendor_library target file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file})
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic,-z,nodelete,-z,defs)
  target_link_libraries(${target} PRIVATE simcard_core)
  install(TARGETS ${target} DESTINATION simcard)
endfunction()

function(add_tool name)
  add_executable(${name} ${ARGN})
  install(TARGETS ${name} DESTINATION simcard)
endfunction()

add_vendor_library(sim_dcmi libdcmi.so
  dcmi/enumerate.c dcmi/health.c dcmi/identity.c dcmi/settings.c dcmi/telemetry.c)
install(FILES dcmi/dcmi_interface_api.h DESTINATION simcard)

add_vendor_library(sim_nvml libnvidia-ml.so.1
  nvml/health.c nvml/identity.c nvml/system.c nvml/telemetry.c)

# What CUDA and CANN have in common: contexts, memory, streams, events and graphs.
add_library(simcard_compute OBJECT
  compute/callbacks.c compute/capture.c compute/contexts.c compute/events.c compute/graphs.c
  compute/memory.c compute/physical.c compute/pools.c compute/process.c compute/seats.c
  compute/streams.c)

add_vendor_library(sim_cuda libcuda.so.1 $<TARGET_OBJECTS:simcard_compute>
  cuda/arrays.c cuda/contexts.c cuda/copies.c cuda/devices.c cuda/errors.c cuda/graphs.c
  cuda/kernels.c cuda/lookup.c cuda/memory.c cuda/pools.c cuda/streams.c cuda/versions.c
  cuda/virtual.c)

# CANN 8.5 to 9.1: aclrtX calls aclrtXImpl, which calls rtY, each in a library of its own.
add_vendor_library(sim_runtime libruntime.so $<TARGET_OBJECTS:simcard_compute>
  cann/devices.c cann/launches.c cann/memory.c cann/streams.c)
add_vendor_library(sim_acl_impl libacl_rt_impl.so cann/acl_impl.c)
add_vendor_library(sim_acl libacl_rt.so cann/acl.c)
add_vendor_library(sim_ascendcl libascendcl.so cann/acl.c)
target_link_libraries(sim_acl_impl PRIVATE sim_runtime)
target_link_libraries(sim_acl PRIVATE sim_acl_impl)
target_link_libraries(sim_ascendcl PRIVATE sim_acl_impl)
set_target_properties(sim_acl_impl sim_acl sim_ascendcl PROPERTIES INSTALL_RPATH "$ORIGIN")

add_tool(simcard-control tools/control.c)
target_link_libraries(simcard-control PRIVATE simcard_core)

# No search path is built into the tools, so they need the driver's directories as the real ones do.
add_vendor_library(sim_securec libc_sec.so npu-smi/securec.c)
add_tool(npu-smi npu-smi/listings.c npu-smi/main.c npu-smi/npus.c npu-smi/overview.c)
target_link_libraries(npu-smi PRIVATE sim_securec sim_dcmi)
add_tool(hccn_tool tools/hccn_tool.c)
target_link_libraries(hccn_tool PRIVATE sim_dcmi)
add_tool(nvidia-smi
  nvidia-smi/main.c nvidia-smi/overview.c nvidia-smi/properties.c nvidia-smi/topology.c)
