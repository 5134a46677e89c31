#include "io/staged_output.hpp"

#include <sys/stat.h>

#include <cstdio>
#include <set>

#include "io/paths.hpp"
#include "io/replace_folder.hpp"

namespace tbq {
namespace {

class StagedSingleFile final : public StagedOutput {
 public:
  StagedSingleFile(fs::path target, uint64_t size, Sync sync, Access access)
      : target_(std::move(target)), temporary_(target_, sync, access), sync_(sync) {
    temporary_.file().reserve(size);
  }

  OutputFile& file(size_t /*index*/) override { return temporary_.file(); }
  void finish() override { temporary_.file().finish(); }

  std::vector<Stamp> commit() override {
    temporary_.rename_to(target_);
    if (sync_ == Sync::Yes) sync_folder(target_.parent_path());
    return {stamp_of(temporary_.file().descriptor(), target_)};
  }

 private:
  fs::path target_;
  Temporary temporary_;
  Sync sync_;
};

class StagedFolder final : public StagedOutput {
 public:
  StagedFolder(fs::path target, std::vector<StagedFile> files, Sync sync, Access access)
      : target_(std::move(target)),
        files_(std::move(files)),
        stamps_(files_.size()),
        temporary_(target_, Sync::No, access),
        staging_(temporary_.claim_folder()),
        sync_(sync) {
    make_folder(staging_, S_IRWXU);
    for (size_t index = 0; index < files_.size(); ++index) {
      fs::path folder = staging_;
      for (const fs::path& part : ("new" / fs::path(files_[index].name)).parent_path()) {
        folder /= part;
        if (folders_.insert(folder).second) make_folder(folder, temporary_.access().folder_mode());
      }
      open(index, O_CREAT | O_EXCL).reserve(files_[index].size);
    }
  }

  OutputFile& file(size_t index) override {
    if (current_ && current_index_ == index) return *current_;
    finish_current();
    current_index_ = index;
    return current_.emplace(open(index, 0));
  }

  void finish() override {
    finish_current();
    if (sync_ == Sync::No) return;
    for (const fs::path& folder : folders_) sync_folder(folder);
  }

  std::vector<Stamp> commit() override {
    // A folder that was made private stays so.
    if (const std::optional<Stamp> old = stamp_of(target_)) {
      std::error_code ignored;
      fs::permissions(fresh(), static_cast<fs::perms>(~old->mode & 0077), fs::perm_options::remove,
                      ignored);
    }
    replace_folder(fresh(), target_, staging_ / "old");
    if (sync_ == Sync::Yes) sync_folder(target_.parent_path());
    return stamps_;
  }

 private:
  fs::path fresh() const { return staging_ / "new"; }

  void make_folder(const fs::path& folder, mode_t mode) const {
    if (::mkdir(folder.c_str(), mode) != 0) fail_system(target_, "create it");
  }

  OutputFile open(size_t index, int flags) const {
    const fs::path shown = target_ / files_[index].name;
    Descriptor opened(fresh() / files_[index].name, O_WRONLY | flags,
                      temporary_.access().file_mode());
    if (!opened) fail_system(shown, "create it");
    return {std::move(opened), shown, sync_};
  }

  void finish_current() {
    if (!current_) return;
    current_->finish();
    stamps_[current_index_] = stamp_of(current_->descriptor(), target_);
    current_.reset();
  }

  fs::path target_;
  std::vector<StagedFile> files_;
  std::vector<Stamp> stamps_;
  Temporary temporary_;
  fs::path staging_;
  std::set<fs::path> folders_;
  Sync sync_;
  std::optional<OutputFile> current_;
  size_t current_index_ = 0;
};

}  // namespace

std::unique_ptr<StagedOutput> stage_output(const fs::path& target, std::vector<StagedFile> files,
                                           Sync sync, Access access) {
  if (files.front().name.empty()) {
    return std::make_unique<StagedSingleFile>(target, files.front().size, sync, access);
  }
  return std::make_unique<StagedFolder>(target, std::move(files), sync, access);
}

void write_whole_file(const fs::path& target, std::string_view content, Sync sync) {
  Temporary temporary(target, sync);
  temporary.file().write(0, bytes_of(content));
  temporary.file().finish();
  temporary.rename_to(target);
}

}  // namespace tbq
