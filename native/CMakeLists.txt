cmake_minimum_required(VERSION 3.18)
project(kubexpu C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2)

# Off by default, so that a newer compiler's warnings do not break a user's install.
option(KUBEXPU_WERROR "Treat compiler warnings as errors" OFF)
if(KUBEXPU_WERROR)
  add_compile_options(-Werror)
endif()

add_subdirectory(limiter)
add_subdirectory(runtime)

# The two above run under any glibc by themselves. The rest needs the one that it is linked against,
# so the image and the offline archive name an old one.
set(KUBEXPU_SYSROOT "" CACHE PATH "The glibc for the simulated cards and the workload programs")
if(KUBEXPU_SYSROOT)
  # A cross compiler looks in its own directories before a sysroot's.
  add_compile_options(--sysroot=${KUBEXPU_SYSROOT} -isystem${KUBEXPU_SYSROOT}/usr/include)
  add_link_options(--sysroot=${KUBEXPU_SYSROOT} -B${KUBEXPU_SYSROOT}/usr/lib64
    -L${KUBEXPU_SYSROOT}/usr/lib64 -Wl,-rpath-link,${KUBEXPU_SYSROOT}/lib64)
  # The kernel's numbers, which glibc names from 2.20 on.
  add_compile_definitions(F_OFD_GETLK=36 F_OFD_SETLK=37)
endif()
add_subdirectory(simcard)
add_subdirectory(workload)
