#pragma once

#include <memory>

namespace CLI {
class App;
class Config;
}  // namespace CLI

namespace tbq {

// CLI11's own reader knows TOML only roughly: depending on its version it keeps the backslashes
// of escapes, and cuts a string at '#'. Rules hold both.
std::shared_ptr<CLI::Config> toml_reader(const CLI::App& app);

}  // namespace tbq
