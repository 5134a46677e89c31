# Cross compilers are packaged later than native ones.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16
   AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "tb-quant needs GCC 16, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. docs/install.md says how to get it.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most of the compiler's time goes to the libraries' templates, which a batch of files shares.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()
set(CMAKE_OPTIMIZE_DEPENDENCIES ON) # Static libraries need not wait for each other.
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# Output bytes must not depend on whether the CPU fuses a multiply and an add.
add_compile_options(-ffp-contract=off -fno-fast-math -fno-math-errno)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
add_compile_definitions(_FILE_OFFSET_BITS=64)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2) # A parent project without a build type still wants fast kernels.
endif()
if(TBQ_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(TBQ_SANITIZE)
  add_compile_options(-fsanitize=${TBQ_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TBQ_SANITIZE})
endif()
if(TBQ_BUILD_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
