# What both weft's own build and its installed package need.

# Sets `result` to whether the targets in the namespace `package` exist, after looking for them if
# the project has not defined them itself.
function(weft_find_package package result)
  set(absl_target absl::config)
  set(GTest_target GTest::gtest)
  set(OpenSSL_target OpenSSL::SSL)
  set(target ${package}::${package})
  if(DEFINED ${package}_target)
    set(target ${${package}_target})
  endif()

  if(TARGET ${target})
    # The project's own target takes precedence.
  elseif(package MATCHES "^(liburing|llhttp)$")
    _weft_import_pkg_config_module(${target})
  elseif(package STREQUAL "OpenSSL")
    find_package(OpenSSL 3 QUIET)
  else()
    set(GFLAGS_USE_TARGET_NAMESPACE ON)
    find_package(${package} CONFIG QUIET)
  endif()

  if(TARGET ${target})
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets `result` to those of the packages in ARGN that cannot be found.
function(weft_list_missing_packages result)
  set(missing_packages "")
  foreach(package IN LISTS ARGN)
    weft_find_package(${package} is_found)
    if(NOT is_found)
      list(APPEND missing_packages ${package})
    endif()
  endforeach()
  set(${result} "${missing_packages}" PARENT_SCOPE)
endfunction()

# Sets `result` to pkg-config's name for the external `target`.
function(weft_get_pkg_config_module target result)
  string(TOLOWER ${target} module)
  string(REPLACE "absl::" "absl_" module ${module})
  string(REGEX REPLACE "^(glog|llhttp|openssl)::" "lib" module ${module})
  string(REGEX REPLACE "^.*::" "" module ${module})
  set(${result} ${module} PARENT_SCOPE)
endfunction()

function(_weft_import_pkg_config_module target)
  find_package(PkgConfig QUIET)
  if(NOT PKG_CONFIG_FOUND)
    return()
  endif()
  weft_get_pkg_config_module(${target} module)
  pkg_check_modules(weft_${module} QUIET ${module})
  if(weft_${module}_FOUND)
    # Unlike pkg_check_modules's own target, this lets a static link choose the archive.
    add_library(${target} INTERFACE IMPORTED)
    target_include_directories(${target} INTERFACE ${weft_${module}_INCLUDE_DIRS})
    target_link_directories(${target} INTERFACE ${weft_${module}_LIBRARY_DIRS})
    target_link_libraries(${target} INTERFACE ${weft_${module}_LIBRARIES})
  endif()
endfunction()

# Sets the property WEFT_STATIC, which selects the static libc wrappers, on each program in or below
# `directory` that is linked with -static. Those wrappers work in a dynamic link too, so a flag
# under a false condition does no harm.
function(_weft_mark_static_programs directory)
  get_directory_property(linker_flags DIRECTORY "${directory}" DEFINITION CMAKE_EXE_LINKER_FLAGS)
  get_directory_property(compiler_flags DIRECTORY "${directory}" DEFINITION CMAKE_CXX_FLAGS)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set(flags "${linker_flags};${compiler_flags}")
    foreach(property LINK_FLAGS LINK_LIBRARIES LINK_OPTIONS)
      get_property(value TARGET ${target} PROPERTY ${property})
      list(APPEND flags "${value}")
    endforeach()
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type STREQUAL "EXECUTABLE" AND ";${flags};" MATCHES "[; :]--?static(-pie)?[; >]")
      set_property(TARGET ${target} PROPERTY WEFT_STATIC ON)
    endif()
  endforeach()

  get_directory_property(subdirectories DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    _weft_mark_static_programs("${subdirectory}")
  endforeach()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
  CALL _weft_mark_static_programs "${CMAKE_SOURCE_DIR}")
