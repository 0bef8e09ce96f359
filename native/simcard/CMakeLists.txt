set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(.)
link_libraries(pthread ${CMAKE_DL_LIBS})

# Each library carries a copy of the core, as each real one talks to the kernel by itself.
add_library(simcard_core STATIC
  core/books.c core/faults.c core/partitions.c core/readings.c core/resets.c core/server.c
  core/shared.c core/timeslices.c core/view.c)

# A library whose file name is its SONAME, because wheels hold no links. Calls inside it never
# reach a preloaded hook, and it stays loaded, since it may hold seats and threads.
function(add_vendor_library target path)
  get_filename_component(file ${path} NAME)
  get_filename_component(directory ${path} DIRECTORY)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${directory})
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic,-z,nodelete,-z,defs)
  target_link_libraries(${target} PRIVATE simcard_core)
  install(TARGETS ${target} DESTINATION simcard/${directory})
endfunction()

function(limit_exports target script)
  target_link_options(${target} PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

function(add_tool name)
  add_executable(${name} ${ARGN})
  install(TARGETS ${name} DESTINATION simcard)
endfunction()

add_library(simcard_dcmi OBJECT
  dcmi/enumerate.c dcmi/health.c dcmi/identity.c dcmi/resets.c dcmi/settings.c dcmi/telemetry.c
  dcmi/vnpus.c)
add_vendor_library(sim_dcmi libdcmi.so $<TARGET_OBJECTS:simcard_dcmi>)
add_vendor_library(sim_dsmi libdrvdsmi_host.so $<TARGET_OBJECTS:simcard_dcmi> dsmi/memory.c)
limit_exports(sim_dsmi dsmi/exports.map)
install(FILES dcmi/dcmi_interface_api.h DESTINATION simcard)

add_vendor_library(sim_nvml libnvidia-ml.so.1
  nvml/health.c nvml/identity.c nvml/instances.c nvml/mig.c nvml/system.c nvml/telemetry.c)

# What CUDA and CANN have in common: contexts, memory, streams, events and graphs.
add_library(simcard_compute OBJECT compute/blocks.c compute/sharing.c
  compute/callbacks.c compute/capture.c compute/contexts.c compute/events.c compute/graphs.c
  compute/memory.c compute/peers.c compute/physical.c compute/pools.c compute/process.c compute/seats.c
  compute/streams.c)

add_vendor_library(sim_cuda libcuda.so.1 $<TARGET_OBJECTS:simcard_compute>
  cuda/arrays.c cuda/contexts.c cuda/copies.c cuda/devices.c cuda/errors.c cuda/graphs.c
  cuda/kernels.c cuda/lookup.c cuda/memory.c cuda/pools.c cuda/streams.c cuda/versions.c
  cuda/green.c cuda/sharing.c cuda/virtual.c)

add_library(simcard_cann OBJECT
  cann/devices.c cann/launches.c cann/memory.c cann/pools.c cann/sharing.c cann/streams.c)
set(runtime $<TARGET_OBJECTS:simcard_compute> $<TARGET_OBJECTS:simcard_cann>)
add_library(simcard_acl OBJECT cann/acl.c)
add_library(simcard_acl_impl OBJECT cann/acl_impl.c)
set(acl $<TARGET_OBJECTS:simcard_acl>)
set(acl_impl $<TARGET_OBJECTS:simcard_acl_impl>)

function(add_cann_layer target path layer_below)
  add_vendor_library(${target} ${path} ${ARGN})
  target_link_libraries(${target} PRIVATE ${layer_below})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN")
endfunction()

# CANN 8.5 to 9.1: aclrtX calls aclrtXImpl, which calls rtY, each in a library of its own.
add_vendor_library(sim_runtime libruntime.so ${runtime})
add_cann_layer(sim_acl_impl libacl_rt_impl.so sim_runtime ${acl_impl})
add_cann_layer(sim_acl libacl_rt.so sim_acl_impl ${acl})
add_cann_layer(sim_ascendcl libascendcl.so sim_acl_impl ${acl})

# Before 8.5 there is one library above the runtime, and it exports no Impl.
add_cann_layer(sim_ascendcl_8_0 cann-8.0/libascendcl.so sim_runtime ${acl} ${acl_impl})
limit_exports(sim_ascendcl_8_0 cann/without_impl.map)

# From 9.2 the Impl calls are in the runtime, where no hook sees them call rtY.
add_vendor_library(sim_runtime_9_2 cann-9.2/libruntime.so ${runtime} ${acl_impl})
add_cann_layer(sim_acl_9_2 cann-9.2/libacl_rt.so sim_runtime_9_2 ${acl})
add_cann_layer(sim_ascendcl_9_2 cann-9.2/libascendcl.so sim_runtime_9_2 ${acl})

add_vendor_library(sim_opapi libopapi.so cann/operators.c)
target_link_libraries(sim_opapi PRIVATE sim_runtime)
set_target_properties(sim_opapi PROPERTIES INSTALL_RPATH "$ORIGIN")

add_tool(simcard-control tools/control.c)
target_link_libraries(simcard-control PRIVATE simcard_core)

# No search path is built into the tools, so they need the driver's directories as the real ones do.
add_vendor_library(sim_securec libc_sec.so npu-smi/securec.c)
add_tool(npu-smi
  npu-smi/listings.c npu-smi/main.c npu-smi/npus.c npu-smi/overview.c npu-smi/vnpus.c)
target_link_libraries(npu-smi PRIVATE sim_securec sim_dcmi sim_dsmi)
add_tool(hccn_tool tools/hccn_tool.c)
target_link_libraries(hccn_tool PRIVATE sim_dcmi)
add_tool(nvidia-smi
  nvidia-smi/main.c nvidia-smi/mig.c nvidia-smi/overview.c nvidia-smi/properties.c
  nvidia-smi/topology.c)
