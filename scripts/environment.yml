# Everything that building and testing need, without root. See docs/install.md.
name: tb-quant
channels:
  - conda-forge
dependencies:
  - gxx>=16
  - cmake>=4.4
  - make
  - pkg-config
  - tbb-devel
  - libhwy
  - cli11
  - spdlog>=1.14 # Older builds bring a copy of fmt that clashes with the real one.
  - fmt
  - nlohmann_json
  - xxhash
  - re2
  - libsentencepiece
  - tomlplusplus
  - onednn=*=omp*
  - eigen
  - gtest
  - gmock
  - pugixml
  - benchmark
