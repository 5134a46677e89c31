#include "exercise.hpp"

#include <unistd.h>

#include <fstream>

#include "jobs/run.hpp"
#include "jobs/verify.hpp"

namespace {

void require(bool holds, const std::string& what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace

const std::filesystem::path& work_folder() {
  static const std::filesystem::path kFolder = "work-" + std::to_string(::getpid());
  return kFolder;
}

void put_file(const std::filesystem::path& path, std::string_view content) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);  // Truncating would make ext4 write it out.
  std::ofstream(path, std::ios::binary) << content;
}

void exercise(const std::filesystem::path& model, size_t variant, const std::string& imatrix,
              bool as_gguf) {
  const std::array<tbq::RecipeText, 7> others = {{{},
                                                  {"int8", "asymmetric", "row", "minmax"},
                                                  {"int4", "asymmetric", "1", "mse"},
                                                  {"fp8"},
                                                  {"fp8-block", "", "", "mse"},
                                                  {"mxfp4"},
                                                  {"nvfp4"}}};
  const std::array<const char*, 6> presets = {"q4_k_m", "q2_k", "iq4_xs", "q8_0", "q5_1", "bf16"};
  std::unique_ptr<tbq::Model> source;
  tbq::Recipe recipe;
  try {
    source = tbq::open_model(model);
    recipe = tbq::make_recipe(
        as_gguf || source->format->traits().has_presets
            ? tbq::RecipeText{.dtype = presets[variant % presets.size()], .imatrix = imatrix}
            : others[variant % (source->format->is_folder() ? others.size() : 3)]);
  } catch (const tbq::Error&) {
    return;
  }
  tbq::Observer quiet;
  tbq::ConversionOptions options = {.sync = tbq::Sync::No, .limits = {1}};
  if (source->is_quantized()) {
    tbq::verify(*source, nullptr, options.limits, quiet);
  } else {
    options.recipe = recipe;
  }
  const tbq::Request request = {"model", model,
                                work_folder() / (as_gguf ? "output.gguf" : "output")};
  std::filesystem::remove_all(request.output);
  const tbq::Outcome outcome = tbq::run_conversions({&request, 1}, options, quiet).outcomes[0];
  if (outcome.status != tbq::Status::Converted) {
    return require(outcome.message().contains("; "), "no way out in: " + outcome.message());
  }
  const std::unique_ptr<tbq::Model> output = tbq::open_model(request.output);
  const tbq::Model* original = options.recipe ? source.get() : nullptr;
  for (const tbq::TensorCheck& check :
       tbq::verify(*output, original, options.limits, quiet).tensors) {
    require(check.problem().empty(), check.problem());
  }
}
