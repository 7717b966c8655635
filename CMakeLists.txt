# Builds and installs weft's libraries; see docs/building.md. Bazel builds the tests and examples.
cmake_minimum_required(VERSION 4.4)

# The first version in the file is the module's own.
file(STRINGS MODULE.bazel version_line REGEX "version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(weft VERSION ${version} LANGUAGES CXX ASM
  DESCRIPTION "Go's G-M-P runtime as a C++23 library for Linux")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(COMPARE EQUAL "${build_type}" DEBUG is_debug_build)
option(WEFT_DEBUG_CHECKS "Turn on the runtime's own checks" ${is_debug_build})
option(WEFT_LIBC_WRAPPERS "Link the libc wrappers" ON)
option(WEFT_INSTALL "Build every selected library, and install it" ${PROJECT_IS_TOP_LEVEL})
set(WEFT_LIBRARIES "" CACHE STRING "The libraries to build; by default, all whose packages are found")

include(GNUInstallDirs)
include(cmake/weftSupport.cmake)
include(cmake/build_libraries.cmake)

weft_find_package(liburing has_liburing)
if(NOT has_liburing AND NOT DEFINED WEFT_POLLER)
  message(STATUS "weft: liburing was not found, so the poller does not batch transfers")
  set(WEFT_POLLER netpoll_use_epoll)
endif()

include(cmake/libraries.cmake)
# The checks keep state across inline functions, so this is fixed when weft is configured, and does
# not follow a user's build type.
if(WEFT_DEBUG_CHECKS)
  list(APPEND weft_base_DEFINES WEFT_DEBUG_CHECKS)
endif()
if(NOT WEFT_LIBC_WRAPPERS)
  set(weft_syscall_wrappers_DEPS "")
endif()

weft_select_libraries(selected_libraries)
foreach(name IN LISTS selected_libraries)
  weft_add_library(${name})
endforeach()
if(WEFT_INSTALL)
  include(cmake/install_libraries.cmake)
  weft_install_libraries(${selected_libraries})
endif()
