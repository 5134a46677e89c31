#include "codecs/wide_groups.hpp"

#include <utility>
#include <vector>

#include "kernels/search.hpp"

namespace tbq {
namespace {

class WideGroups final : public Survey {
 public:
  WideGroups(IntegerType integers, uint64_t size, uint64_t weights, Method method, StoreChunk store)
      : integers_(integers),
        size_(size),
        weights_(weights),
        method_(method),
        store_(std::move(store)),
        ranges_(ceil_div(weights, size)),
        grids_(ranges_.size()) {}

  unsigned passes() const override { return method_ == Method::Mse ? 2 : 1; }

  std::function<void()> measure(unsigned pass, const PlainChunk& chunk,
                                Method /*method*/) override {
    return pass == 0 ? measure_ranges(chunk) : measure_residuals(chunk);
  }

  void encode(const PlainChunk& chunk, Method /*method*/, PerPart<MutableBytes> out,
              Scratch& scratch) const override {
    const MutableBytes codes = scratch.codes.take(chunk.weights.size());
    const Stretch stretch = {chunk.first, codes.size()};
    for_each_group(size_, stretch, [&](uint64_t group, size_t at, size_t count) {
      tbq::encode(chunk.weights.subspan(at, count), grids_[group], integers_, &codes[at]);
    });
    const auto before_end = std::span(grids_).first(ceil_div(stretch.end(), size_));
    store_(codes, before_end.subspan(ceil_div(stretch.first, size_)), out);
  }

 private:
  template <class T>
  struct Finding {
    uint64_t group;
    bool ends_group;
    T value;
  };

  template <class T, class Measure>
  std::vector<Finding<T>> findings(const PlainChunk& chunk, const Measure& measure_run) const {
    std::vector<Finding<T>> found;
    for_each_group(size_, {chunk.first, chunk.weights.size()},
                   [&](uint64_t group, size_t at, size_t count) {
                     const uint64_t end = chunk.first + at + count;
                     found.push_back({group, end % size_ == 0 || end == weights_,
                                      measure_run(group, chunk.weights.subspan(at, count))});
                   });
    return found;
  }

  std::function<void()> measure_ranges(const PlainChunk& chunk) {
    auto found = findings<Range>(chunk, [](uint64_t, Weights run) { return range_of(run); });
    for (const auto& finding : found) {
      if (!finding.value.within(largest_weight(integers_))) return nullptr;
    }
    return [this, found = std::move(found)] {
      for (const auto& [group, ends_group, range] : found) {
        ranges_[group] = ranges_[group].joined(range);
        if (ends_group) grids_[group] = minmax_grid(ranges_[group], integers_);
      }
    };
  }

  std::function<void()> measure_residuals(const PlainChunk& chunk) {
    auto found = findings<Residuals>(chunk, [&](uint64_t group, Weights run) {
      Residuals sums;
      tbq::measure_residuals(run, search(group).propose(ranges_[group]), integers_, sums);
      return sums;
    });
    return [this, found = std::move(found)] {
      for (const auto& [group, ends_group, sums] : found) {
        running_ += sums;
        if (!ends_group) continue;
        const Search finished = search(group);
        grids_[group] =
            finished.pick(finished.propose(ranges_[group]), std::exchange(running_, {}));
      }
    };
  }

  Search search(uint64_t group) const {
    return {integers_, std::min(size_, weights_ - group * size_)};
  }

  IntegerType integers_;
  uint64_t size_;
  uint64_t weights_;
  Method method_;
  StoreChunk store_;
  std::vector<Range> ranges_;
  std::vector<Grid> grids_;
  Residuals running_;
};

}  // namespace

std::unique_ptr<Survey> survey_wide_groups(IntegerType integers, uint64_t group_size,
                                           uint64_t weights, Method method,
                                           StoreChunk store_chunk) {
  return std::make_unique<WideGroups>(integers, group_size, weights, method,
                                      std::move(store_chunk));
}

}  // namespace tbq
