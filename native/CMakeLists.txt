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
add_subdirectory(simcard)
add_subdirectory(workload)
