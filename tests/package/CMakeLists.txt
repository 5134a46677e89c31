# A project of its own, which scripts/test-package builds outside the checkout.
cmake_minimum_required(VERSION 4.4)
project(quantize CXX)

if(TBQUANT_GIT)
  include(FetchContent)
  FetchContent_Declare(tbquant GIT_REPOSITORY ${TBQUANT_GIT} GIT_TAG ${TBQUANT_COMMIT})
  FetchContent_MakeAvailable(tbquant)
else()
  find_package(tbquant 0.2 REQUIRED)
endif()

add_executable(quantize main.cpp)
target_link_libraries(quantize PRIVATE tbquant::tbquant)
