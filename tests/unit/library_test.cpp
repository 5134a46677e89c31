#include "support/gguf_file.hpp"
#include "support/sandbox.hpp"
#include "tbquant/tbquant.hpp"

namespace test {
namespace {

using Library = Sandbox;

TEST_F(Library, ConvertsLikeTheCommandAndReportsProgress) {
  small_llama(512).write("in.tbm");
  std::vector<uint64_t> done;
  tbquant::Options options;
  options.dtype = "int8";
  options.rules = {"lm_head=keep"};
  options.on_progress = [&](const tbquant::Progress& progress) {
    done.push_back(progress.done_bytes);
  };
  const tbquant::Summary summary = tbquant::convert("in.tbm", "library.tbm", options);

  ASSERT_TRUE(
      succeeded(convert("in.tbm", "command.tbm", {"--dtype", "int8", "--rule", "lm_head=keep"})));
  EXPECT_TRUE(read_file("library.tbm") == read_file("command.tbm"));
  EXPECT_EQ(summary.quantized_tensors, 4U);
  EXPECT_EQ(summary.output_bytes, fs::file_size("library.tbm"));
  ASSERT_GT(done.size(), 1U);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), fs::file_size("in.tbm"));
}

TEST_F(Library, TakesTheOptionsOfGguf) {
  gguf_llama().write("in.gguf");
  write_file("imatrix", imatrix_dat({{"output.weight", Floats(256, 1)}}));
  tbquant::convert("in.gguf", "library.gguf",
                   {.dtype = "IQ4_XS", .pure = true, .imatrix = "imatrix"});
  ASSERT_TRUE(
      succeeded(run({"in.gguf", "command.gguf", "iq4_xs", "--pure", "--imatrix", "imatrix"})));
  EXPECT_TRUE(read_file("library.gguf") == read_file("command.gguf"));
}

TEST_F(Library, FailuresAndCancellationLeaveNothing) {
  small_llama(256).write("in.tbm");
  EXPECT_THROW(tbquant::convert("absent.tbm", "out.tbm"), tbquant::Error);
  EXPECT_THROW(tbquant::convert("in.tbm", "out.tbm", {.dtype = "int3"}), tbquant::Error);
  EXPECT_THROW(
      tbquant::convert("in.tbm", "out.tbm",
                       {.on_progress = [](const auto&) { throw std::range_error("mine"); }}),
      std::range_error);
  std::stop_source stop;
  EXPECT_THROW(tbquant::convert("in.tbm", "out.tbm",
                                {.on_progress = [&](const auto&) { stop.request_stop(); },
                                 .stop_token = stop.get_token()}),
               tbquant::Cancelled);
  EXPECT_FALSE(fs::exists("out.tbm"));
  EXPECT_EQ(count_temporaries("."), 0U);
}

}  // namespace
}  // namespace test
