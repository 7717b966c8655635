# A static program on one module, in a project that defines Abseil's targets itself. The packaged
# Abseil has no archives, and this module needs only its headers.
cmake_minimum_required(VERSION 4.4)
project(static_consumer CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_path(abseil_include_directory absl/base/config.h REQUIRED)
foreach(name cleanup config core_headers function_ref)
  add_library(absl::${name} INTERFACE IMPORTED)
  target_include_directories(absl::${name} INTERFACE ${abseil_include_directory})
endforeach()
find_package(weft REQUIRED COMPONENTS syscall_wrappers)

add_executable(count_locks count_locks.cc)
target_link_libraries(count_locks PRIVATE weft::syscall_wrappers)
target_link_options(count_locks PRIVATE -static)

enable_testing()
add_test(NAME count_locks COMMAND count_locks)
