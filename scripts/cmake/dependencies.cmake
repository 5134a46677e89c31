# scripts/setup installs all of these.
find_package(Threads REQUIRED)
find_package(TBB 2021.5 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
# Its pkg-config file would bring the trainer along.
find_library(TBQ_SENTENCEPIECE sentencepiece REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

# oneDNN's own CMake package would ask for OpenCL's headers.
find_library(TBQ_DNNL dnnl REQUIRED)
find_path(TBQ_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Only some builds of xxHash choose their vector code at run time.
include(CheckCXXSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h TBQ_XXHASH_DISPATCH)
cmake_pop_check_state()

if(PROJECT_IS_TOP_LEVEL)
  find_package(CLI11 2.1 REQUIRED)
  find_package(spdlog REQUIRED)
  find_path(TBQ_TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
endif()
