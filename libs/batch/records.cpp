#include "batch/records.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <fstream>
#include <set>
#include <thread>

#include "base/cancel.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "formats/record.hpp"

namespace tbq {

// NOLINTNEXTLINE(readability-identifier-naming): the JSON library fixes the names.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Totals, converted_tensors, kept_tensors, input_bytes,
                                   output_bytes, weights, weight_bytes, kept_bytes)

namespace {

// The last version that changed what a recipe gives, so that older outputs had to be redone.
constexpr const char* kOutputsAsOf = "0.1.0";

// Enough of an output's start to tell it, cut short, from another file in its place.
constexpr uint64_t kHeadBytes = 64;

std::string first_line(const char* path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Without the device, which differs between the clients of one NFS server.
std::string identity(const Stamp& stamp) {
  return fmt::format("{} {} {} {}", stamp.inode, stamp.size, stamp.modified_ns, stamp.changed_ns);
}

std::string head_in_hex(const fs::path& path) {
  const std::string head = InputFile(path).read_head(kHeadBytes);
  return fmt::format("{:02x}", fmt::join(bytes_of(head), ""));
}

// Change times move in ticks, so a file that changed this tick could change again unseen.
void wait_out_tick(const Stamp& stamp) {
  using std::chrono::nanoseconds;
  const bool whole_seconds = stamp.changed_ns % 1'000'000'000 == 0;
  const nanoseconds tick = std::chrono::milliseconds(whole_seconds ? 2000 : 10);
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(stamp.changed_ns);
  constexpr nanoseconds kNap = std::chrono::milliseconds(200);
  for (nanoseconds left = tick - age; age.count() >= 0 && left.count() > 0; left -= kNap) {
    throw_if_cancelled();
    std::this_thread::sleep_for(std::min(left, kNap));
  }
}

std::string source_fingerprint(const Request& request, ExtraFiles extra) {
  std::string state;
  for (const SourceFile& file : request.format->files_of(request.model, extra)) {
    wait_out_tick(file.stamp);
    state += file.name + '\0' + identity(file.stamp) + '\0';
  }
  return fingerprint(state);
}

Json read_or_empty(const fs::path& path) {
  try {
    if (!stamp_of(path)) return Json::object();
    return std::move(parse_object(InputFile(path).read_head(kLargestIndex), path, "").root);
  } catch (const Error&) {
    return Json::object();
  }
}

}  // namespace

class Records::Record final : public History {
 public:
  Record(const Records& records, const Request& request)
      : records_(records),
        request_(request),
        path_(records.folder_ / (fingerprint(request.place) + ".json")),
        source_(source_fingerprint(request, records.options_.copy)),
        source_path_(fingerprint(resolve(request.model).native())),
        recipe_(records.recipes_.at(request.format)),
        old_(read_or_empty(path_)) {}

  std::optional<Totals> current() const override {
    if (text_or_empty(old_, "source") != source_ || text_or_empty(old_, "recipe") != recipe_) {
      return std::nullopt;
    }
    try {
      // After a crash, an output that was never synced may have its size but not its bytes.
      if (old_.at("synced") != true && old_.at("host") == records_.host_ &&
          old_.at("boot") != records_.boot_) {
        return std::nullopt;
      }
      if (old_.at("files").empty()) return std::nullopt;
      for (const Json& file : old_.at("files")) {
        const fs::path path = path_within(request_.output, file.at("name").get<std::string>());
        if (!is_or_contains(request_.output.lexically_normal(), path.lexically_normal())) {
          return std::nullopt;
        }
        const std::optional<Stamp> stamp = stamp_of(path);
        if (!stamp || file.at("identity") != identity(*stamp)) return std::nullopt;
      }
      return old_.at("totals").get<Totals>();
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  void make_durable() override {
    if (records_.options_.sync == Sync::No || old_["synced"] != false) return;
    std::set<fs::path> folders;
    for (const Json& file : old_["files"]) {
      fs::path path = path_within(request_.output, file["name"].get<std::string>());
      sync_file(path);
      while (path.has_parent_path() && !is_or_contains(path, records_.folder_) &&
             folders.insert(path = path.parent_path()).second) {
        sync_folder(path);
      }
    }
    old_["synced"] = true;
    save([&] { return old_; });
  }

  Claim claim_on(const std::string& name) const override {
    // Another source folder may have a model of the same name.
    if (text_or_empty(old_, "source_path") != source_path_) return Claim::None;
    try {
      const Json& file = old_.at("files").at(fingerprint(name));
      const fs::path path = path_within(request_.output, name);
      const Stamp stamp = stamp_of(path).value();
      if (file.at("identity") == identity(stamp)) return Claim::Intact;
      // An inode proves nothing, since cp writes into the old one.
      const bool is_start = stamp.size < file.at("size").get<uint64_t>() &&
                            text_or_empty(file, "head").starts_with(head_in_hex(path));
      return is_start ? Claim::CutShort : Claim::None;
    } catch (const std::exception&) {
      return Claim::None;
    }
  }

  void record(const Plan& plan, const Totals& totals, std::span<const Stamp> stamps,
              Sync synced) override {
    old_ = Json::object();  // It no longer holds, even if no new one can be made.
    save([&] { return old_ = describe(plan, totals, stamps, synced); });
  }

 private:
  // The output is in place and right, so a failure here is not the model's.
  template <class Make>
  void save(const Make& make_record) const {
    try {
      write_whole_file(path_,
                       make_record().dump(-1, ' ', false, Json::error_handler_t::replace) + '\n',
                       Sync::No);
    } catch (const Error& error) {
      records_.observer_.noted(Severity::Warning, request_.name,
                               fmt::format("{} is done, but the next run will not know: {}",
                                           request_.name, error.what()));
    }
  }

  Json describe(const Plan& plan, const Totals& totals, std::span<const Stamp> stamps,
                Sync synced) const {
    Json record = {{"model", printable(request_.name)},
                   {"source", source_},
                   {"source_path", source_path_},
                   {"recipe", recipe_},
                   {"synced", synced == Sync::Yes},
                   {"host", records_.host_},
                   {"boot", records_.boot_},
                   {"totals", totals}};
    for (size_t index = 0; index < stamps.size(); ++index) {
      const std::string& name = plan.files[index].name;
      record["files"][fingerprint(name)] = {
          {"name", name},
          {"size", stamps[index].size},
          {"identity", identity(stamps[index])},
          {"head", head_in_hex(path_within(request_.output, name))}};
    }
    return record;
  }

  const Records& records_;
  const Request& request_;
  fs::path path_;
  std::string source_;
  std::string source_path_;
  const std::string& recipe_;
  Json old_;
};

Records::Records(const fs::path& output_folder, const ConversionOptions& options,
                 Observer& observer)
    : folder_(output_folder / kRecordFolderName),
      options_(options),
      observer_(observer),
      host_(fingerprint(first_line("/proc/sys/kernel/hostname"))),
      boot_(fingerprint(first_line("/proc/sys/kernel/random/boot_id"))) {
  for (const Format* format : formats()) {
    const Format& output = *options.format_for(format);
    Json recipe = recipe_json(options.recipe->text(output.traits().defaults));
    if (&output != format) recipe["format"] = output.name();
    recipe.erase("imatrix");  // Its hash stays.
    recipes_[format] = fingerprint(kOutputsAsOf + recipe.dump());
  }
}

std::unique_ptr<History> Records::history_of(const Request& request) const {
  return std::make_unique<Record>(*this, request);
}

}  // namespace tbq
