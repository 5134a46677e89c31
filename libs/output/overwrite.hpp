// Whether an output may take the place of what already has its name. Unforced, it replaces only
// what could be made again from its source.
#pragma once

#include <functional>

#include "formats/format.hpp"

namespace tbq {

// What a batch's record says of one file: it wrote that, from the source at this same path.
enum class Claim { None, CutShort, Intact };

struct OverwriteRights {
  bool force = false;
  // Whether an earlier output's weights are the source's. Reads them all.
  std::function<bool(const Model& earlier)> has_our_weights;
  std::function<Claim(const std::string& name)> claim_on = [](const std::string&) {
    return Claim::None;
  };
};

class OverwriteGuard {
 public:
  // Throws if the target must stay. The references must outlive the guard.
  OverwriteGuard(fs::path target, const Format& format, const Model& source, const Plan& plan,
                 OverwriteRights rights);

  // What will be replaced, in words; empty if the name is free.
  const std::string& replaced() const { return replaced_; }

  // Throws if something that must stay has taken the name since.
  void check_again();

 private:
  // The target under "", and each file in it.
  using Snapshot = std::map<std::string, Stamp>;

  Snapshot look() const;
  void check();
  std::string judge() const;
  void require_not_input(const Stamp& existing) const;
  void require_replaceable_kind(const Stamp& existing) const;
  void require_only_our_names(const std::vector<std::string>& names, const Model* old) const;
  std::string why_it_needs_force(const std::vector<std::string>& names, const Model* old) const;
  bool is_claimed(const std::string& name, const Model* old) const;
  bool starts_like(const PlannedFile& replacement) const;

  fs::path target_;
  const Format& format_;
  const Model& source_;
  const Plan& plan_;
  OverwriteRights rights_;
  Snapshot seen_;
  std::string replaced_;
};

}  // namespace tbq
