#include "options/config_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <CLI/CLI.hpp>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace tbq {
namespace {

constexpr size_t kLargestConfig = kMiB;

class TomlReader final : public CLI::ConfigBase {
 public:
  explicit TomlReader(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> flags;
    for (const auto& [key, node] : parse(input)) {
      CLI::ConfigItem& item = flags.emplace_back();
      item.name = key.str();
      std::ranges::replace(item.name, '_', '-');
      const CLI::Option* option = app_.get_option_no_throw("--" + item.name);
      if (option == nullptr || !option->get_configurable() || item.name == "version") {
        reject(node.source(), "unknown key " + in_quotes(key.str()),
               "use the names of this command's flags, without sections");
      }
      if (std::ranges::count(flags, item.name, &CLI::ConfigItem::name) > 1) {
        reject(node.source(), in_quotes(key.str()) + " is given twice", "keep one");
      }
      if (const toml::array* list = node.as_array()) {
        for (const toml::node& element : *list) item.inputs.push_back(text_of(element));
        if (list->empty()) flags.pop_back();
      } else {
        item.inputs.push_back(text_of(node));
      }
    }
    return flags;
  }

 private:
  std::string path() const { return app_.get_config_ptr()->results().back(); }

  [[noreturn]] void reject(const toml::source_region& where, std::string_view problem,
                           std::string_view remedy) const {
    fail(path(), fmt::format("line {}: {}", where.begin.line, problem), remedy, Cause::Usage);
  }

  toml::table parse(std::istream& input) const {
    std::string text(kLargestConfig + 1, '\0');
    text.resize(static_cast<size_t>(input.read(text.data(), kLargestConfig + 1).gcount()));
    if (text.size() > kLargestConfig) {
      fail(path(), "it is past the limit of 1 MiB", "give a TOML file of flags", Cause::Usage);
    }
    try {
      return toml::parse(as_utf8(std::move(text)));
    } catch (const toml::parse_error& error) {
      reject(error.source(), error.description(), "write UTF-8 TOML, with text in 'single quotes'");
    }
  }

  std::string text_of(const toml::node& node) const {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    reject(node.source(), "this kind of value fits no flag", "give text, a number, true or false");
  }

  const CLI::App& app_;
};

}  // namespace

std::shared_ptr<CLI::Config> toml_reader(const CLI::App& app) {
  return std::make_shared<TomlReader>(app);
}

}  // namespace tbq
