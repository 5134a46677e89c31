// Usage: tbq-sample OUTPUT WIDTH [SEED]
// Writes a Llama-style model of random weights: a .tbm file if the name ends so, else a checkpoint.
#include <iostream>

#include "support/checkpoint_files.hpp"

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv, argv + argc);
    const uint64_t width = std::stoull(words.at(2));
    const uint64_t seed = argc > 3 ? std::stoull(words[3]) : 1;
    if (words[1].ends_with(".tbm")) {
      test::small_llama(width, seed).write(words[1]);
    } else {
      test::tiny_llama("bf16", width, width + 8, seed).write(words[1], 2);
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "usage: tbq-sample OUTPUT WIDTH [SEED] (" << error.what() << ")\n";
    return 1;
  }
}
