# Turns the declarations of libraries.cmake into targets named weft::<name>.

# Headers are included as "weft/<package>/x.h", so this directory has a link to each under weft/.
set(weft_include_root "${PROJECT_BINARY_DIR}/include")
set(weft_declared_libraries "")

# Stores each argument in the variable weft_<name>_<KEYWORD>.
#
#   ALWAYS_LINK       Every object is linked, whether or not the program refers to it.
#   NO_UNITY          The sources are compiled separately.
#   SHARED            It is libweft.so, and contains the libraries that it depends on.
#   COMPILE_OPTIONS   Apply only to SOURCES. INCLUDES, DEFINES and LINK_OPTIONS reach dependents.
#   DEPS              Names of weft's libraries, and external targets, which have a namespace.
#   STATIC_LINK_DEPS  Replace DEPS in a program that has the property WEFT_STATIC.
macro(weft_declare_library name)
  cmake_parse_arguments(weft_${name} "ALWAYS_LINK;NO_UNITY;SHARED" ""
    "SOURCES;HEADERS;INCLUDES;DEFINES;COMPILE_OPTIONS;LINK_OPTIONS;DEPS;STATIC_LINK_DEPS" ${ARGN})
  list(APPEND weft_declared_libraries ${name})
endmacro()

# Declares a library that stands for the one that the variable WEFT_<NAME> names.
macro(weft_declare_component name default)
  string(TOUPPER WEFT_${name} variable)
  set(${variable} ${default} CACHE STRING "The library that implements ${name}")
  weft_declare_library(${name} DEPS ${${variable}})
endmacro()

function(weft_declare_header path text)
  file(CONFIGURE OUTPUT "${weft_include_root}/weft/${path}" CONTENT "${text}" @ONLY)
endfunction()

function(_weft_visit_library name)
  if(name IN_LIST closure)
    return()
  endif()
  if(NOT name MATCHES "::" AND NOT name IN_LIST weft_declared_libraries)
    message(FATAL_ERROR "weft has no library named ${name}; cmake/libraries.cmake lists them")
  endif()
  set(deps ${weft_${name}_DEPS})
  if(link_mode STREQUAL "STATIC" AND weft_${name}_STATIC_LINK_DEPS)
    set(deps ${weft_${name}_STATIC_LINK_DEPS})
  endif()
  foreach(dep IN LISTS deps)
    if(dep MATCHES "::")
      list(APPEND external_targets ${dep})
    else()
      _weft_visit_library(${dep})
    endif()
  endforeach()
  list(PREPEND closure ${name})
  return(PROPAGATE closure external_targets)
endfunction()

# Sets `closure` to the library `name` and those that it depends on, in link order. Sets
# `external_targets` and `packages` to what they need. `link_mode` is DYNAMIC or STATIC.
function(weft_compute_closure name link_mode)
  set(closure "")
  set(external_targets "")
  _weft_visit_library(${name})
  list(REMOVE_DUPLICATES external_targets)
  list(TRANSFORM external_targets REPLACE "::.*" "" OUTPUT_VARIABLE packages)
  list(REMOVE_DUPLICATES packages)
  return(PROPAGATE closure external_targets packages)
endfunction()

# Sets `result` to the required libraries and their dependencies. If WEFT_LIBRARIES is empty, only
# the runtime is required, and every other library whose packages are found is added.
function(weft_select_libraries result)
  set(required ${WEFT_LIBRARIES})
  set(candidates ${WEFT_LIBRARIES})
  if(NOT WEFT_LIBRARIES)
    set(required runtime)
    set(candidates runtime ${weft_declared_libraries})
  endif()

  set(selected "")
  foreach(name IN LISTS candidates)
    if(name IN_LIST selected)
      continue()
    endif()
    weft_compute_closure(${name} DYNAMIC)
    weft_list_missing_packages(missing_packages ${packages})
    list(JOIN missing_packages " and " missing_text)
    if(NOT missing_packages)
      list(APPEND selected ${closure})
      weft_compute_closure(${name} STATIC)
      list(APPEND selected ${closure})
    elseif(name IN_LIST required)
      message(FATAL_ERROR "weft::${name} needs ${missing_text}. Add the installation to "
        "CMAKE_PREFIX_PATH, or make its targets available before weft.")
    else()
      message(STATUS "weft: weft::${name} is left out, because it needs ${missing_text}")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES selected)
  set(${result} ${selected} PARENT_SCOPE)
endfunction()

# Sets `result` to the target that compiles the sources of the library `name`, or to nothing.
function(weft_get_archive_target name result)
  set(target "")
  if(weft_${name}_SOURCES AND weft_${name}_ALWAYS_LINK)
    set(target weft_${name}_archive)
  elseif(weft_${name}_SOURCES)
    set(target weft_${name})
  endif()
  set(${result} "${target}" PARENT_SCOPE)
endfunction()

# Gives `target` what the libraries in ARGN require of their dependents, other than dependencies.
function(_weft_add_usage_requirements target scope)
  # docs/building.md gives the reasons for these flags.
  target_compile_features(${target} ${scope} cxx_std_23)
  target_compile_options(${target} ${scope}
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection;-fno-omit-frame-pointer>")

  set(subdirectories "")
  foreach(name IN LISTS ARGN)
    list(TRANSFORM weft_${name}_INCLUDES PREPEND /weft/ OUTPUT_VARIABLE includes)
    list(APPEND subdirectories ${includes})
    target_compile_definitions(${target} ${scope} ${weft_${name}_DEFINES})
    target_link_options(${target} ${scope} ${weft_${name}_LINK_OPTIONS})
  endforeach()
  foreach(subdirectory "" ${subdirectories})
    target_include_directories(${target} ${scope}
      "$<BUILD_INTERFACE:${weft_include_root}${subdirectory}>"
      "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}${subdirectory}>")
  endforeach()
endfunction()

function(_weft_link_dependencies target scope name)
  list(TRANSFORM weft_${name}_DEPS PREPEND weft_ REGEX "^[^:]*$" OUTPUT_VARIABLE deps)
  if(weft_${name}_STATIC_LINK_DEPS)
    # Inside an expression, TARGET_NAME marks the names that install(EXPORT) must translate.
    list(TRANSFORM deps REPLACE ".+" "$<TARGET_NAME:\\0>")
    list(TRANSFORM weft_${name}_STATIC_LINK_DEPS REPLACE ".+" "$<TARGET_NAME:weft_\\0>"
      OUTPUT_VARIABLE static_deps)
    set(deps "$<IF:$<BOOL:$<TARGET_PROPERTY:WEFT_STATIC>>,${static_deps},${deps}>")
  endif()
  target_link_libraries(${target} ${scope} ${deps})
endfunction()

function(_weft_add_archive target name)
  add_library(${target} STATIC ${weft_${name}_SOURCES})
  # The objects also go into libweft.so and users' plugins. The flag keeps their calls inlinable.
  target_compile_options(${target} PRIVATE
    -fno-semantic-interposition ${weft_${name}_COMPILE_OPTIONS})
  set_target_properties(${target} PROPERTIES
    CXX_SCAN_FOR_MODULES OFF
    CXX_VISIBILITY_PRESET default
    EXPORT_NAME ${name}_archive
    OUTPUT_NAME weft_${name}
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ON
    UNITY_BUILD_BATCH_SIZE 0)
  if(weft_${name}_NO_UNITY)
    set_property(TARGET ${target} PROPERTY UNITY_BUILD OFF)
  endif()
  _weft_add_usage_requirements(${target} PUBLIC ${name})
  _weft_link_dependencies(${target} PUBLIC ${name})
endfunction()

function(_weft_add_shared_library target name)
  add_library(${target} SHARED)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON
    LINKER_LANGUAGE CXX
    OUTPUT_NAME weft)
  weft_compute_closure(${name} DYNAMIC)
  foreach(member IN LISTS closure)
    weft_get_archive_target(${member} archive)
    if(archive)
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${archive}>)
      add_dependencies(${target} ${archive})
    endif()
  endforeach()
  _weft_add_usage_requirements(${target} PUBLIC ${closure})
  target_link_libraries(${target} PUBLIC ${external_targets})
endfunction()

function(_weft_link_headers name)
  foreach(header IN LISTS weft_${name}_HEADERS)
    set(link "${weft_include_root}/weft/${header}")
    cmake_path(GET link PARENT_PATH directory)
    # A header that is not in the source tree has been written by weft_declare_header.
    if(EXISTS "${PROJECT_SOURCE_DIR}/${header}")
      file(MAKE_DIRECTORY "${directory}")
      file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${header}" "${link}" SYMBOLIC)
    endif()
  endforeach()
endfunction()

function(weft_add_library name)
  set(target weft_${name})
  _weft_link_headers(${name})
  weft_get_archive_target(${name} archive)
  if(archive)
    _weft_add_archive(${archive} ${name})
  endif()

  if(weft_${name}_SHARED)
    _weft_add_shared_library(${target} ${name})
  elseif(NOT archive)
    add_library(${target} INTERFACE)
    _weft_add_usage_requirements(${target} INTERFACE ${name})
    _weft_link_dependencies(${target} INTERFACE ${name})
  elseif(weft_${name}_ALWAYS_LINK)
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE
      "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_NAME:${archive}>>")
  endif()

  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})
  # weft's headers cause no warnings in a user's build.
  set_property(TARGET ${target} ${archive} PROPERTY SYSTEM ON)
  if(NOT WEFT_INSTALL AND NOT PROJECT_IS_TOP_LEVEL)
    set_property(TARGET ${target} ${archive} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
  add_library(weft::${name} ALIAS ${target})
endfunction()
