#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace stillalive {

// What a source knows of each socket, from one sample to the next.
template <class Facts>
class SocketMemory {
 public:
  struct Entry {
    uint64_t id = 0;
    Facts facts;
    int samples_missing = 0;
    bool accounted_for = false;
  };

  // What was kept of a socket, or null for a new one. Marks it as present in this sample, open or closed.
  const Entry* recall(uint64_t id) {
    const auto found = std::ranges::lower_bound(last_, id, {}, &Entry::id);
    if (found == last_.end() || found->id != id) return nullptr;
    found->accounted_for = true;
    return &*found;
  }

  void keep(uint64_t id, Facts facts) { next_.push_back({id, facts}); }

  // Calls `on_missing` for each socket that has just gone missing from the samples with no close report.
  void end_sample(const auto& on_missing) {
    for (Entry& entry : last_) {
      if (entry.accounted_for || entry.samples_missing == samples_remembered) continue;
      if (entry.samples_missing++ == 0) on_missing(entry.facts);
      next_.push_back(entry);
    }
    std::ranges::sort(next_, {}, &Entry::id);
    last_ = std::exchange(next_, {});
  }
  void end_sample() {
    end_sample([](const Facts&) {});
  }

 private:
  // On a loaded node, a close report can arrive seconds after the socket has gone.
  static constexpr int samples_remembered = 6;

  std::vector<Entry> last_, next_;
};

}  // namespace stillalive
