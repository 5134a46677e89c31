if(NOT TBQ_BUILD_BENCHMARKS)
  return()
endif()
find_package(benchmark REQUIRED)

add_executable(tbq-floor floor.cpp)
target_link_libraries(tbq-floor PRIVATE tbq_io Threads::Threads)

add_executable(tbq-kernel-bench kernels.cpp)
target_link_libraries(tbq-kernel-bench PRIVATE tbq_kernels benchmark::benchmark_main)
