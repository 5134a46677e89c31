// Usage: tbq-sample OUTPUT WIDTH [SEED]
// Writes a Llama-style model of random weights: a .tbm or GGUF file if the name ends so, else a
// checkpoint. A name that ends in .imatrix or .dat gets an importance matrix for that GGUF.
#include <iostream>

#include "support/checkpoint_files.hpp"
#include "support/gguf_file.hpp"

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv, argv + argc);
    const uint64_t width = std::stoull(words.at(2));
    const uint64_t seed = argc > 3 ? std::stoull(words[3]) : 1;
    test::ImportanceEntries importance = {{"blk.0.attn_q.weight", test::noise(width, seed, 3)}};
    for (float& value : importance.begin()->second) value *= value;
    if (words[1].ends_with(".gguf")) {
      test::gguf_llama(1, width, seed).write(words[1]);
    } else if (words[1].ends_with(".imatrix")) {
      test::imatrix_gguf(importance, width).write(words[1]);
    } else if (words[1].ends_with(".dat")) {
      test::write_file(words[1], test::imatrix_dat(importance));
    } else if (words[1].ends_with("-whole")) {
      test::whole_llama(width, width).write(words[1], 2);
      test::write_file(words[1] + "/tokenizer.json", test::tiny_tokenizer().dump());
    } else if (words[1].ends_with(".tbm")) {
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
