#include "rules.hpp"

#include <algorithm>

namespace stillalive::fleet {
namespace {

class Product : public Rule {
 public:
  explicit Product(uint64_t seed) : draining_(seed) {}
  bool ready(const Load& load, const std::optional<PeerPoll>& poll, Time now) override {
    return draining_.decide(load, poll, now).ready;
  }
  bool polls_peers(bool late) const override { return late || draining_.wants_peers(); }

 private:
  Draining draining_;
};

class Baseline : public Rule {
 public:
  explicit Baseline(bool stays) : stays_(stays) {}
  bool ready(const Load& load, const std::optional<PeerPoll>&, Time) override {
    return load.healthy || stays_;
  }
  bool polls_peers(bool) const override { return false; }

 private:
  bool stays_;
};

// A rule given as the question "should this busy pod stay?".
template <class Stays>
std::unique_ptr<Rule> rule(Stays stays) {
  struct Simple : Rule {
    explicit Simple(Stays question) : stays(question) {}
    bool ready(const Load& load, const std::optional<PeerPoll>& poll, Time) override {
      return load.healthy || stays(load.backlog, *poll);
    }
    Stays stays;
  };
  return std::make_unique<Simple>(stays);
}

bool room(const PeerPoll& poll) {
  return 2 * std::ranges::count_if(poll.reports, &PeerReport::healthy) >= poll.asked;
}
int size(Backlog backlog) { return backlog.waiting + backlog.abandoned; }
bool wasteful(Backlog backlog) { return backlog.abandoned >= std::max(3, size(backlog) / 10); }

}  // namespace

std::unique_ptr<Rule> product(uint64_t seed) { return std::make_unique<Product>(seed); }

std::unique_ptr<Rule> no_probes(uint64_t) { return std::make_unique<Baseline>(true); }
std::unique_ptr<Rule> plain_draining(uint64_t) { return std::make_unique<Baseline>(false); }

std::unique_ptr<Rule> room_only(uint64_t) {
  return rule([](Backlog, const PeerPoll& poll) { return !room(poll); });
}

std::unique_ptr<Rule> abandoned_share(uint64_t) {
  return rule([](Backlog own, const PeerPoll& poll) { return !room(poll) && !wasteful(own); });
}

std::unique_ptr<Rule> taking_turns(uint64_t) {
  return rule([seen_waste = false](Backlog own, const PeerPoll& poll) mutable {
    seen_waste = seen_waste || wasteful(own);
    if (!seen_waste) return !room(poll);
    return std::ranges::none_of(
        poll.reports, [&](const PeerReport& peer) { return peer.ready && size(peer.backlog) >= size(own); });
  });
}

}  // namespace stillalive::fleet
