#include "io/staged_output.hpp"

#include <cstdio>
#include <set>

#include "io/paths.hpp"

namespace tbq {
namespace {

class StagedSingleFile final : public StagedOutput {
 public:
  StagedSingleFile(fs::path target, uint64_t size, Sync sync)
      : target_(std::move(target)), temporary_(target_, sync), sync_(sync) {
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
  StagedFolder(fs::path target, std::vector<StagedFile> files, Sync sync)
      : target_(std::move(target)),
        files_(std::move(files)),
        stamps_(files_.size()),
        temporary_(target_, Sync::No),
        staging_(temporary_.claim_folder()),
        sync_(sync) {
    for (size_t index = 0; index < files_.size(); ++index) {
      const fs::path folder = (fresh() / files_[index].name).parent_path();
      create_folders(folder);
      for (fs::path above = folder; above != staging_; above = above.parent_path()) {
        folders_.insert(above);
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
    std::error_code absent;
    const fs::perms mode = fs::status(target_, absent).permissions();
    if (!absent) fs::permissions(fresh(), mode | fs::perms::owner_all, absent);
    if (std::rename(fresh().c_str(), target_.c_str()) != 0) {
      if (errno != ENOTEMPTY && errno != EEXIST) fail_system(target_, "move it into place");
      swap_with_old();
    }
    if (sync_ == Sync::Yes) sync_folder(target_.parent_path());
    return stamps_;
  }

 private:
  fs::path fresh() const { return staging_ / "new"; }

  OutputFile open(size_t index, int flags) const {
    const fs::path shown = target_ / files_[index].name;
    Descriptor opened(fresh() / files_[index].name, O_WRONLY | flags);
    if (!opened) fail_system(shown, "create it");
    return {std::move(opened), shown, sync_};
  }

  void finish_current() {
    if (!current_) return;
    current_->finish();
    stamps_[current_index_] = stamp_of(current_->descriptor(), target_);
    current_.reset();
  }

  // Leaves the old folder in the staging area, which goes with the temporary file.
  void swap_with_old() const {
    if (::renameat2(AT_FDCWD, fresh().c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) {
      return;
    }
    // NFS cannot exchange. There the name is absent for a moment, but never partial.
    const fs::path old = staging_ / "old";
    if (errno != EINVAL || std::rename(target_.c_str(), old.c_str()) != 0) {
      fail_system(target_, "replace it");
    }
    if (std::rename(fresh().c_str(), target_.c_str()) == 0) return;
    const int code = errno;
    static_cast<void>(std::rename(old.c_str(), target_.c_str()));
    fail_system(target_, "replace it", code);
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
                                           Sync sync) {
  if (files.front().name.empty()) {
    return std::make_unique<StagedSingleFile>(target, files.front().size, sync);
  }
  return std::make_unique<StagedFolder>(target, std::move(files), sync);
}

void write_whole_file(const fs::path& target, std::string_view content, Sync sync) {
  Temporary temporary(target, sync);
  temporary.file().write(0, bytes_of(content));
  temporary.file().finish();
  temporary.rename_to(target);
}

}  // namespace tbq
