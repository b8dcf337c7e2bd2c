// Whether requests keep arriving and the app answers under a quarter of them. The test is a share, so that
// answered metrics scrapes do not hide a hang, and one hung route among many does not count as one.

#include <deque>

#include "evidence/source.hpp"

namespace stillalive {
namespace {

class UnansweredClients {
 public:
  void operator()(const SourceInput& input, Findings& found) {
    if (input.requests) follow(*input.requests, input);
    if (!input.has_fresh_sample) spell_.reset();
    if (spell_) found.measured.old_requests = input.now - spell_->first;
    if (spell_ && spell_->is_found) {
      found.measured.unanswered = found.measured.old_requests;
    } else if (input.has_fresh_sample && !input.seen.multiplexed) {
      found.measured.unanswered = 0s;
    }
  }

 private:
  static constexpr int fewest_requests = 5;
  static constexpr Duration longest_gap = 10s;  // between the requests of steady traffic
  static constexpr Duration share_span = 20s;

  struct Tally {
    Time at;
    int unanswered = 0, answered = 0;
  };
  // A time of suspicion: from an old request until the app is seen to answer, or the traffic ends.
  struct Spell {
    Time first, last;  // when unanswered requests arrived
    Time began;
    int requests = 0, waiting = 0;
    std::deque<Tally> tallies;
    bool is_found = false;  // the suspicion is confirmed: clients are unanswered
  };

  void follow(const Requests& requests, const SourceInput& input) {
    const Time now = input.now;
    const Duration glance = input.feedback.glance_period;
    // A request that arrived before this was already old at the last sample, so it is not counted now.
    const Time horizon = std::exchange(looked_at_, now).value_or(now - glance) - old_age - kernel_tick;
    Tally tally{.at = now, .unanswered = requests.left_unseen, .answered = requests.answered};
    Time first = now - old_age, last = requests.left_unseen > 0 ? first : Time();
    for (const auto& request : requests.waiting) {
      if (!request.turned_old || now - request.age < horizon) continue;
      ++tally.unanswered;
      first = std::min(first, now - request.age);
      last = std::max(last, now - request.age);
    }
    if (!spell_ && tally.unanswered > 0 && now - cleared_at_ >= glance * 9 / 10)
      spell_ = {.first = first, .began = now};
    if (!spell_) return;

    Spell& spell = *spell_;
    spell.last = std::max(spell.last, last);
    spell.requests += tally.unanswered;
    spell.waiting = static_cast<int>(std::ranges::count_if(requests.waiting, [&](const auto& request) {
      return !request.abandoned && now - request.age >= spell.first - kernel_tick;
    }));
    if (requests.complete) spell.tallies.push_back(tally);
    std::erase_if(spell.tallies, [&](const Tally& each) { return now - each.at > share_span; });
    Tally sum;
    for (const Tally& each : spell.tallies) sum.unanswered += each.unanswered, sum.answered += each.answered;

    const bool answers_enough = sum.answered * 3 >= sum.unanswered;
    const bool is_sure = sum.answered >= 3 || (sum.answered > 0 && now - spell.began > longest_gap);
    const bool is_behind = requests.answered_old > 0 || input.feedback.backlog_moved_at >= spell.began;
    const bool has_traffic =
        now - spell.last <= longest_gap || (spell.is_found && spell.waiting >= fewest_requests);
    // Wait for one complete sample, so that the request wait is measured before sampling stops.
    const bool may_end = requests.complete || now - spell.began >= glance;
    if (!has_traffic || (may_end && (is_behind || (answers_enough && is_sure)))) {
      spell_.reset();
      cleared_at_ = now;
      return;
    }
    // One burst with nothing after it may be long polls.
    const bool is_steady = spell.last - spell.first >= glance * 2 && now - spell.began >= glance;
    spell.is_found |= spell.requests >= fewest_requests && is_steady && !answers_enough && !is_behind;
  }

  std::optional<Spell> spell_;
  std::optional<Time> looked_at_;
  Time cleared_at_;
};

}  // namespace

Source unanswered_clients() { return UnansweredClients(); }

}  // namespace stillalive
