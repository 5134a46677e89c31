find_package(GTest REQUIRED)
include(GoogleTest)

# These also run on other architectures, so they need no binary and few packages.
add_executable(tbq-kernel-tests unit/kernels_test.cpp unit/search_test.cpp unit/blocks_test.cpp
                                unit/minifloats_test.cpp unit/targets.cpp)
target_link_libraries(tbq-kernel-tests PRIVATE tbq_fixtures tbq_codecs PkgConfig::hwy GTest::gtest_main)
gtest_discover_tests(tbq-kernel-tests DISCOVERY_MODE PRE_TEST)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(pugixml REQUIRED)

add_library(tbq_fault_shim MODULE support/fault_shim.cpp)
target_compile_options(tbq_fault_shim PRIVATE -fno-sanitize=all)
target_link_options(tbq_fault_shim PRIVATE -fno-sanitize=all)
target_link_libraries(tbq_fault_shim PRIVATE ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp campaigns/*.cpp)
add_executable(tbq-tests ${sources} unit/library_test.cpp unit/resources_test.cpp unit/view_test.cpp
                         unit/budget_test.cpp unit/solver_test.cpp
                         support/process.cpp support/sandbox.cpp)
target_link_libraries(tbq-tests PRIVATE tbq_fixtures tbq_jobs tbquant PkgConfig::xxhash
                                        pugixml::pugixml GTest::gmock_main util)
target_compile_definitions(
  tbq-tests PRIVATE TBQ_BINARY="$<TARGET_FILE:tb-quant>" TBQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                    TBQ_FAULT_SHIM="$<TARGET_FILE:tbq_fault_shim>")
tbq_loads_algebra(tbq-tests)
# The work is in the binary and the fixtures; optimizing the tests would only slow the build.
target_compile_options(tbq-tests PRIVATE -O0)
add_dependencies(tbq-tests tb-quant tbq_fault_shim)
gtest_discover_tests(tbq-tests DISCOVERY_MODE PRE_TEST)
