#include <csignal>
#include <iostream>
#include <random>
#include <thread>

#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

using Kills = Sandbox;

TEST_F(Kills, NoNameEverShowsAPartialModelAndResumingCompletesTheTree) {
  Words models;
  for (uint64_t index = 0; index < 12; ++index) {
    models.push_back("group" + std::to_string(index % 3) + "/" + std::to_string(index) +
                     (index % 4 == 0 ? "" : ".tbm"));
    index % 4 == 0 ? tiny_llama("bf16", 128, 512, index).write("src/" + models.back(), 2)
                   : small_llama(24 * index, index).write("src/" + models.back());
  }
  for (uint64_t index = 0; index < 3; ++index) {
    gguf_llama(2, 256, index).write("src/" + models.emplace_back(std::to_string(index) + ".gguf"));
  }
  // Each changes every format's output.
  const std::array<Words, 2> recipes = {Words{"--method", "minmax"}, {"--method", "mse"}};
  const auto start = std::chrono::steady_clock::now();
  for (size_t recipe = 0; recipe < 2; ++recipe) {
    ASSERT_TRUE(succeeded(run(Words{"batch", "src", std::to_string(recipe)} + recipes[recipe])));
  }
  const auto run_time = (std::chrono::steady_clock::now() - start) / 2;

  std::mt19937_64 random(1);
  size_t left_temporaries = 0;
  size_t kills = 0;
  for (size_t round = 0; kills < rounds(20, 200) || left_temporaries < rounds(4, 40); ++round) {
    ASSERT_LT(round, rounds(400, 4000)) << "the kills keep missing the writing";
    const Words command = Words{"batch", "src", "out"} + recipes[round % 2];
    if (round % 5 == 0) fs::remove_all("out");
    Process doomed(command);
    std::this_thread::sleep_for(run_time * (random() % 1000) / 1000);
    doomed.send(SIGKILL);
    if (doomed.finish().status == -SIGKILL) ++kills;
    for (const std::string& model : models) {
      const auto now = read_tree("out/" + model);
      ASSERT_TRUE((now.empty() && round % 5 == 0) || now == read_tree("0/" + model) ||
                  now == read_tree("1/" + model))
          << model;
    }
    if (fs::exists("out") && count_temporaries("out") > 0) ++left_temporaries;
    ASSERT_TRUE(succeeded(run(command)));
    ASSERT_TRUE(read_tree("out") == read_tree(std::to_string(round % 2)));
    ASSERT_EQ(count_temporaries("out"), 0U);
  }
  std::cout << kills << " kills, of which " << left_temporaries
            << " left temporary files to clear\n";
}

TEST_F(Kills, RivalRunsWithOtherRecipesDamageNothing) {
  for (uint64_t index = 0; index < 20; ++index) {
    small_llama(32, index).write("src/" + std::to_string(index) + ".tbm");
  }
  tiny_llama().write("src/checkpoint");
  ASSERT_TRUE(succeeded(run({"batch", "src", "alone"})));
  for (size_t round = 0; round < rounds(3, 50); ++round) {
    Process first({"batch", "src", "out", "--method", "mse", "--group-size", "32"});
    EXPECT_TRUE(succeeded(run({"batch", "src", "out", "--dtype", "int8"})));
    EXPECT_TRUE(succeeded(first.finish()));
    ASSERT_TRUE(succeeded(run({"batch", "src", "out"})));
    ASSERT_TRUE(read_tree("out") == read_tree("alone"));
  }
}

}  // namespace
}  // namespace test
