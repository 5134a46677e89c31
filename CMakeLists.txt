cmake_minimum_required(VERSION 4.4)
project(
  tb-quant
  VERSION 0.2.0
  DESCRIPTION "Fast, safe quantizer for model weights"
  LANGUAGES CXX)

option(TBQ_BUILD_TESTS "Build the tests (needs GoogleTest and pugixml)" OFF)
option(TBQ_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark)" OFF)
option(TBQ_BUILD_FUZZERS "Build the fuzzers (needs Clang)" OFF)
option(TBQ_BUILD_PYTHON "Build the Python module (pip turns this on)" OFF)
option(TBQ_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
set(TBQ_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(scripts/cmake/compiler.cmake)
include(scripts/cmake/dependencies.cmake)

add_subdirectory(libs)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(apps/tb-quant)
  if(TBQ_BUILD_PYTHON)
    add_subdirectory(apps/python)
  endif()
  add_subdirectory(scripts/benchmark)
  add_subdirectory(tests/support EXCLUDE_FROM_ALL)
  if(TBQ_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
  if(TBQ_BUILD_FUZZERS)
    add_subdirectory(tests/fuzz)
  endif()
  include(scripts/cmake/packaging.cmake)
endif()
