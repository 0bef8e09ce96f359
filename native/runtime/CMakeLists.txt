add_executable(kubexpu-runtime
  bundle.c bypass.c cdi.c claims.c command.c files.c json.c json_parse.c ldcache.c main.c next.c
  plain.c preload.c report.c rootfs.c sha256.c)

# The agent copies this program onto hosts whose libc is not the one it was built with.
include(CheckLinkerFlag)
check_linker_flag(C -static KUBEXPU_HAS_STATIC_LIBC)
if(KUBEXPU_HAS_STATIC_LIBC)
  target_link_options(kubexpu-runtime PRIVATE -static)
else()
  message(WARNING "No static libc was found, so kubexpu-runtime needs this host's libc")
endif()

install(TARGETS kubexpu-runtime DESTINATION .)
