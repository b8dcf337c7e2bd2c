#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace stillalive {

// Which callers follow redirects. A redirect that is not followed counts as a pass, so a hung app would never
// be restarted. Each caller is therefore tested first: a passing probe is redirected to the sidecar itself.
// This holds no pointers, so that it can be kept in the Handover.
class RedirectProofs {
 public:
  // Whether to answer this passing probe with the test redirect. Tries become rarer, since a service mesh may
  // turn each into a failed probe.
  bool should_try(uint64_t caller) {
    auto* entry = std::ranges::find(entries_, caller, &Entry::caller);
    if (entry == entries_.end()) entry = std::ranges::find(entries_, 0U, &Entry::caller);
    if (entry == entries_.end() || entry->follows || caller == 0) return false;
    entry->caller = caller;
    if (++entry->probes < entry->next_try) return false;
    entry->next_try *= 4;
    return true;
  }

  void note_followed(uint64_t caller) {
    for (Entry& entry : entries_) entry.follows |= entry.caller == caller && caller != 0;
  }
  bool follows(uint64_t caller) const {
    return std::ranges::any_of(entries_,
                               [=](const Entry& entry) { return entry.caller == caller && entry.follows; });
  }

 private:
  struct Entry {
    uint64_t caller = 0, probes = 0, next_try = 1;
    bool follows = false;
  };
  std::array<Entry, 8> entries_{};  // the first callers; any other is never redirected
};

}  // namespace stillalive
