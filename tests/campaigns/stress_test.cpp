// The engine in this process, so that it can run with as many threads as a large machine has.
#include <atomic>
#include <iostream>
#include <random>

#include "base/cancel.hpp"
#include "jobs/run.hpp"
#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"

namespace test {
namespace {

using Stress = Sandbox;

TEST_F(Stress, RandomThreadsBudgetsAndCancellationsGiveTheSameBytes) {
  small_llama(700).write("large.tbm");
  small_llama(16).write("small.tbm");
  tiny_llama("bf16", 256, 2048).write("checkpoint", 3);
  whole_llama().write("whole");
  gguf_llama(2, 512).write("model.gguf");
  // Each with the models that it applies to.
  const std::vector<std::pair<tbq::RecipeText, Words>> recipes = {
      {{}, {"large.tbm", "small.tbm", "checkpoint", "model.gguf"}},
      {{"int8", "asymmetric", "row"}, {"large.tbm", "small.tbm", "checkpoint"}},
      {{"", "", "", "mse", {"embed|head=int4,group=99999"}}, {"large.tbm", "small.tbm"}},
      {{"nvfp4", "", "", "mse", {"down=fp8-block"}}, {"checkpoint"}},
      {{.max_size = "3M"}, {"model.gguf"}},
      {{.method = "calibrated", .calibration_tokens = "1024"}, {"whole"}}};
  std::map<std::pair<size_t, std::string>, std::map<std::string, std::string>> expected;
  for (size_t recipe = 0; recipe < recipes.size(); ++recipe) {
    for (const std::string& model : recipes[recipe].second) {
      tbq::Observer quiet;
      const tbq::Request request = {model, model, "alone-" + model};
      const tbq::ConversionOptions options = {
          tbq::make_recipe(recipes[recipe].first), nullptr, true, tbq::Sync::No, {1}};
      ASSERT_EQ(tbq::run_conversions({&request, 1}, options, quiet).outcomes[0].message(), "");
      expected[{recipe, model}] = read_tree(request.output);
    }
  }

  std::mt19937_64 random(1);
  size_t cancelled = 0;
  size_t converted = 0;
  const size_t runs = rounds(40, 1000);
  for (size_t round = 0; round < runs; ++round) {
    // The last are slow, so they get few turns.
    const size_t recipe =
        round % 10 == 9 ? recipes.size() - 1 - round / 10 % 2 : random() % (recipes.size() - 2);
    const auto& [text, models] = recipes[recipe];
    const unsigned threads =
        round < 2 ? 64U << 2 * round
                  : static_cast<unsigned>(1 + random() % (random() % 8 == 0 ? 256 : 8));
    const uint64_t memory = round < 2 || text.method == "calibrated" || random() % 2 == 0
                                ? 0
                                : (8 + random() % 100) * tbq::kMiB;
    const tbq::ConversionOptions options = {tbq::make_recipe(text),
                                            nullptr,
                                            false,
                                            static_cast<tbq::Sync>(random() % 2),
                                            {threads, memory, 256}};
    fs::remove_all("out");
    fs::create_directory("out");
    std::vector<tbq::Request> requests;
    for (size_t index = 0, count = 1 + random() % 4; index < count; ++index) {
      const std::string& model = models[random() % models.size()];
      requests.push_back({model, model, "out/" + std::to_string(index)});
    }
    const bool cancels = round >= 2 && random() % 3 == 0;
    std::atomic polls_left = cancels ? static_cast<int64_t>(random() % 60) : INT64_MAX;
    const tbq::Cancellation cancellation([&] { return --polls_left < 0; });
    tbq::Observer observer;
    for (const tbq::Outcome& outcome : tbq::run_conversions(requests, options, observer).outcomes) {
      if (cancels && outcome.status == tbq::Status::NotRun) {
        ++cancelled;
        ASSERT_FALSE(fs::exists(outcome.request.output));
      } else {
        ++converted;
        ASSERT_EQ(outcome.status, tbq::Status::Converted) << outcome.message();
        ASSERT_TRUE((read_tree(outcome.request.output) == expected[{recipe, outcome.request.name}]))
            << "round " << round;
      }
    }
    ASSERT_EQ(count_temporaries("out"), 0U);
  }
  std::cout << runs << " runs, in which " << cancelled << " conversions were cancelled\n";
  EXPECT_GT(cancelled, runs / 8);
  EXPECT_GT(converted, runs);
}

}  // namespace
}  // namespace test
