#include "options/arguments.hpp"

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "options/config_file.hpp"

namespace tbq {
namespace {

constexpr const char* kMainFooter = R"(Other commands, each with its own --help:
  batch SOURCE_DIR OUTPUT_DIR   Convert every model under a folder
  inspect FILE                  List a model's tensors
  verify FILE                   Check a converted model, and measure its error
  evaluate FILE                 Measure how far its predictions have moved
  dequantize                    Decode a converted model to FP32

Examples:
  tb-quant model-f16.gguf model-q4_k_m.gguf
  tb-quant model-f16.gguf model-iq4_xs.gguf IQ4_XS --imatrix imatrix.gguf
  tb-quant ./checkpoint model-q4_k_m.gguf
  tb-quant ./checkpoint ./checkpoint-int4 --method calibrated
  tb-quant ./checkpoint fit.gguf --max-size 4.5GiB
  tb-quant model.tbm small.tbm --method mse --rule 'lm_head=int8'
  tb-quant batch models/ models-int4/ --report report.xml

Exit status: 0 done, 1 a conversion or check failed, 2 wrong usage.)";

constexpr const char* kModelHelp = "A GGUF, checkpoint or .tbm; or a cached ORG/NAME";

// A model's own folder has a config or weights at its top. An empty one is a broken model.
bool is_folder_of_models(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && !fs::is_empty(path, ignored) && !ignored &&
         std::ranges::none_of(formats(), [&](const Format* format) {
           return format->is_folder() && !format->search(path, list_folder(path)).empty();
         });
}

std::optional<Command> command_named(std::string_view word) {
  if (word == "batch") return Command::Batch;
  if (word == "inspect") return Command::Inspect;
  if (word == "verify") return Command::Verify;
  if (word == "evaluate") return Command::Evaluate;
  if (word == "dequantize") return Command::Dequantize;
  return std::nullopt;
}

// Makes a validator of a function that throws on what it cannot parse.
template <class Parse>
CLI::Validator parsed_by(Parse parse) {
  return {[parse](const std::string& text) -> std::string {
            try {
              parse(text);
              return "";
            } catch (const Error& error) {
              return error.what();
            }
          },
          ""};
}

std::string why_no_bound(const std::string& text) {
  double value = 0;
  return std::istringstream(text) >> value && value >= 0 ? "" : "it must be a number, 0 or more";
}

class Parser {
 public:
  explicit Parser(Command command) {
    arguments_.command = command;
    app_.get_formatter()->column_width(30);
    app_.set_version_flag("--version", "tb-quant " TBQ_VERSION, "Print the version and exit");
    switch (command) {
      case Command::Convert:
        define_convert();
        break;
      case Command::Batch:
        define_batch();
        break;
      case Command::Inspect:
        define_inspect();
        break;
      case Command::Verify:
        define_verify();
        break;
      case Command::Evaluate:
        define_evaluate();
        break;
      case Command::Dequantize:
        define_dequantize();
        break;
    }
  }

  std::variant<Arguments, int> parse(std::span<char*> words) {
    try {
      app_.parse(static_cast<int>(words.size()), words.data());
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      require_no_late_command();
      // An unknown flag's value passes for a positional argument, and would be blamed first.
      const std::vector<std::string> unknown = app_.remaining();
      const std::string cause = unknown.empty() ? error.what() : CLI::ExtrasError(unknown).what();
      throw Error(printable(cause) + "; see '" + app_.get_name() + " --help'", Cause::Usage);
    }
    require_no_late_command();
    ConversionOptions& options = arguments_.options;
    if (quantizes_) options.recipe = make_recipe(recipe_);
    if (!max_memory_.empty()) options.limits.max_memory = parse_size(max_memory_).value();
    options.sync = no_sync_ ? Sync::No : Sync::Yes;
    arguments_.share = Share::parse(share_);
    arguments_.has_many_models =
        arguments_.command == Command::Batch ||
        (arguments_.command == Command::Verify && is_folder_of_models(arguments_.file));
    const CLI::Option* config = app_.get_config_ptr();
    if (config != nullptr && config->count() > 0) arguments_.config = config->results().back();
    return arguments_;
  }

 private:
  void require_no_late_command() const {
    if (arguments_.command != Command::Convert) return;
    std::vector<std::string> words = app_.remaining();
    for (const std::string& word : app_.get_option("--model")->results()) {
      if (!stamp_of(word)) words.push_back(word);
    }
    for (const std::string& word : words) {
      if (!command_named(word)) continue;
      fail_usage("the command comes before all flags, as in 'tb-quant " + word + " ...'");
    }
  }

  void describe(const char* name, const char* description, const char* footer) {
    app_.name(name);
    app_.description(description);
    app_.footer(footer);
  }

  CLI::Option* add_path(const char* name, std::string& path, const char* type, const char* help) {
    const auto not_empty = [](const std::string& text) {
      return text.empty() ? "the path is empty" : "";
    };
    return app_.add_option(name, path, help)->type_name(type)->check(not_empty);
  }

  void define_convert() {
    describe("tb-quant", "Quantizes a GGUF file, a safetensors checkpoint or a .tbm file.",
             kMainFooter);
    add_model_and_output();
    add_recipe();
    add_writing();
    app_.add_flag("--print-rules", arguments_.print_rules,
                  "Print the chosen types as a config file")
        ->group("Writing")
        ->needs("--dry-run")
        ->needs("--max-size");
  }

  void define_batch() {
    describe("tb-quant batch",
             "Converts every model under a folder into a mirrored tree. Run again to resume.",
             "Examples:\n  tb-quant batch models/ models-int4/\n"
             "  tb-quant batch models/ models-int8/ --dtype int8 --shard 0/4 --report 0.xml");
    add_path("SOURCE_DIR", arguments_.model, "", "The folder to search")->required();
    add_path("OUTPUT_DIR", arguments_.output, "", "The folder to write")->required();
    app_.add_option("--shard", share_, "Take share I, from 0, of N size-balanced shares")
        ->type_name("I/N")
        ->check(parsed_by(Share::parse));
    add_exclude();
    app_.add_flag("--skip-unsupported", arguments_.options.skips_unsupported,
                  "Report other architectures as skipped, not failed");
    add_recipe();
    add_writing();
  }

  void define_inspect() {
    describe("tb-quant inspect", "Lists a model's tensors, sizes and recipe, from its index alone.",
             "Example:\n  tb-quant inspect model.int4.tbm");
    add_file_and_json();
  }

  void define_verify() {
    describe("tb-quant verify",
             "Checks a converted model, or a folder of them, and compares it with its source.",
             "Examples:\n  tb-quant verify model.int4.tbm\n"
             "  tb-quant verify model.int4.tbm --model model.tbm --html errors.html\n"
             "  tb-quant verify models-int4/ --model models/ --report verify.xml");
    add_file_and_json();
    CLI::Option* model =
        add_path("--model", arguments_.model, "SOURCE", "Compare every weight with this model's");

    app_.add_option("--max-error", arguments_.max_error,
                    "Fail if a tensor's relative L2 error is above X")
        ->type_name("X")
        ->check(why_no_bound)
        ->needs(model);
    add_path("--html", arguments_.html, "FILE", "Write a page that charts each tensor's error")
        ->needs(model);
    add_exclude();
    add_report();
    add_running();
  }

  void define_evaluate() {
    describe("tb-quant evaluate",
             "Runs a conversion and its source on one text, and compares their predictions.",
             "Example:\n  tb-quant evaluate model.gguf --model ./checkpoint --max-kl 0.1");
    add_file_and_json();
    add_path("--model", arguments_.model, "SOURCE", "The checkpoint that it was made from")
        ->required();
    CLI::Option* tokens = add_path("--tokens", arguments_.tokens, "FILE",
                                   "JSON lines with input_ids, to run them on");
    app_.add_option("--seed", arguments_.seed, "For the text that the source writes")
        ->type_name("N")
        ->check(parsed_by(parse_seed))
        ->excludes(tokens);
    app_.add_option("--max-kl", arguments_.max_kl, "Fail if the KL divergence is above X")
        ->type_name("X")
        ->check(why_no_bound);
    add_running();
  }

  void define_dequantize() {
    describe("tb-quant dequantize", "Decodes a quantized model's weights to FP32.",
             "Example:\n  tb-quant dequantize --model model.int4.tbm --output decoded.tbm");
    add_model_and_output();
    add_writing();
  }

  void add_exclude() {
    app_.add_option("--exclude", arguments_.excluded,
                    "Leave out the models whose path or ID matches")
        ->type_name("GLOB")
        ->allow_extra_args(false);
  }

  void add_report() {
    add_path("--report", arguments_.report, "FILE",
             "Write the outcome as JSON, or JUnit for *.xml");
  }

  void add_file_and_json() {
    add_path("FILE", arguments_.file, "", kModelHelp)->required();
    app_.add_flag("--json", arguments_.json, "Print JSON instead of text");
  }

  void add_model_and_output() {
    const bool decodes = arguments_.command == Command::Dequantize;
    add_path("--model,IN", arguments_.model, "PATH",
             decodes ? "A quantized GGUF, checkpoint or .tbm" : kModelHelp)
        ->required();
    add_path("--output,OUT", arguments_.output, "PATH", "The file or folder to write")->required();
  }

  void add_recipe() {
    quantizes_ = true;
    app_.option_defaults()->group("Recipe");
    app_.add_option(arguments_.command == Command::Convert ? "--dtype,DTYPE" : "--dtype",
                    recipe_.dtype,
                    "int4 (default), int8, fp8, fp8-block, mxfp4 or\nnvfp4; for GGUF q4_k_m "
                    "(default), iq4_xs, ...")
        ->type_name("TYPE")
        ->check(parsed_by([](const std::string& text) { parse_dtype(text, known_dtypes()); }));
    app_.add_option_function<std::string>(
            "--format",
            [this](const std::string& name) { arguments_.options.format = &format_named(name); },
            "gguf, checkpoint or tbm; *.gguf implies gguf")
        ->type_name("FORMAT")
        ->check(parsed_by(format_named));
    app_.add_option("--scheme", recipe_.scheme, "symmetric (default) or asymmetric")
        ->type_name("SCHEME")
        ->check(parsed_by(parse_scheme));
    app_.add_option("--group-size", recipe_.group_size, "Weights per scale (default auto: 128)")
        ->type_name("N|row|tensor")
        ->check(parsed_by(parse_grouping));
    app_.add_option("--method", recipe_.method,
                    "minmax (default for .tbm, FP8 and MXFP4), mse\n(default), or calibrated: "
                    "slow and best")
        ->type_name("METHOD")
        ->check(parsed_by(parse_method));
    add_path("--calibration", recipe_.calibration, "FILE",
             "JSON lines with input_ids, to calibrate on");
    app_.add_option("--calibration-tokens", recipe_.calibration_tokens,
                    "How much text to calibrate on (default 65536)")
        ->type_name("N")
        ->check(parsed_by(parse_calibration_tokens));
    app_.add_option("--seed", recipe_.seed, "For the text that the model writes")
        ->type_name("N")
        ->check(parsed_by(parse_seed));
    app_.add_option("--max-size", recipe_.max_size,
                    "For GGUF: choose the types to fit, as in 4.5GiB")
        ->type_name("SIZE")
        ->check(parsed_by(parse_max_size));
    add_path("--imatrix", recipe_.imatrix, "FILE",
             "For GGUF: weigh errors by llama-imatrix's file");
    app_.add_flag("--pure", recipe_.pure, "For GGUF: one type, not the preset's mix");
    // One word each time, so that a rule cannot swallow a batch's folders.
    app_.add_option("--rule", recipe_.rules,
                    "For matching tensors: keep, or such as\nint8,group=row; the first match wins")
        ->type_name("REGEX=SPEC")
        ->allow_extra_args(false);
  }

  void add_writing() {
    app_.option_defaults()->group("Writing");
    app_.add_flag(
        "--force", arguments_.options.force,
        quantizes_ ? "Replace any output; redo a whole batch" : "Replace an existing output");
    app_.add_option("--copy", arguments_.options.copy,
                    "Also copy these files from a checkpoint's folder")
        ->type_name("GLOB")
        ->allow_extra_args(false);
    app_.add_flag("--no-sync", no_sync_, "Skip the sync; a power cut may lose the output");
    app_.add_flag("--dry-run", arguments_.options.dry_run, "Print the plan and write nothing");
    add_report();
    add_running();
  }

  void add_running() {
    Limits& limits = arguments_.options.limits;
    app_.option_defaults()->group("Run");
    app_.add_option("--threads", limits.threads, "Default: the CPUs that affinity and quota allow")
        ->type_name("N")
        ->check(CLI::Range(1U, kMostThreads).description(""));
    app_.add_option("--max-memory", max_memory_, "As in 512M or 1.5GiB; wins over --threads")
        ->type_name("SIZE")
        ->check([](const std::string& size) {
          return parse_size(size) >= kMemoryPerThread ? "" : "it must be a size of at least 8M";
        });
    app_.add_option("--progress", arguments_.progress, "auto (default), bar, plain, json or none")
        ->type_name("MODE")
        ->check(CLI::IsMember({"auto", "bar", "plain", "json", "none"}).description(""));
    app_.add_option("--log-level", arguments_.log_level,
                    "debug, info (default), warn, error or off")
        ->type_name("LEVEL")
        ->check(
            CLI::IsMember({"trace", "debug", "info", "warn", "warning", "error", "critical", "off"})
                .description(""));
    add_path("--log-file", arguments_.log_file, "FILE", "Append the log to this file too");
    app_.set_config("--config", "", "Read flags from TOML; the command line wins")
        ->type_name("FILE.toml")
        ->group("Run");
    app_.config_formatter(toml_reader(app_));
  }

  CLI::App app_;
  Arguments arguments_;
  RecipeText recipe_;
  std::string max_memory_;
  std::string share_ = "0/1";
  bool quantizes_ = false;
  bool no_sync_ = false;
};

}  // namespace

std::variant<Arguments, int> parse_arguments(std::span<char*> words) {
  const std::string_view first = words.size() > 1 ? words[1] : "-";
  if (const std::optional<Command> named = command_named(first)) {
    return Parser(*named).parse(words.subspan(1));
  }
  return Parser(Command::Convert).parse(words);
}

}  // namespace tbq
