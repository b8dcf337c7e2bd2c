#include "verdict/journal.hpp"

namespace stillalive {
namespace {

constexpr size_t kept_transitions = 50;
constexpr size_t kept_points = 10min / TimelinePoint::step;

template <class Item>
void push(std::deque<Item>& items, Item item, size_t kept) {
  if (items.size() == kept) items.pop_front();
  items.push_back(std::move(item));
}

}  // namespace

History& Journal::edit() {
  const auto copy = std::make_shared<History>(*history_);
  history_ = copy;
  return *copy;
}

bool Journal::note(const Finding& finding, bool measures_lag) {
  const Verdict& verdict = finding.verdict;
  point_began_ = std::max(point_began_.value_or(finding.at), finding.at - Duration(10min));
  for (; finding.at - *point_began_ >= TimelinePoint::step; *point_began_ += TimelinePoint::step) {
    push(edit().timeline, point_, kept_points);
    // A step with no finding in it was not watched.
    point_ = {.state = finding.at - *point_began_ < TimelinePoint::step * 2 ? verdict.state : State::unknown};
  }
  // A point shows the trouble in its five seconds, however short.
  if (verdict.state != State::healthy && point_.state != State::dead) point_.state = verdict.state;
  if (measures_lag) point_.lag = std::max(point_.lag.value_or(0s), finding.lag.current(finding.at));

  const auto& transitions = history_->transitions;
  if (!transitions.empty() && transitions.back().state == verdict.state &&
      transitions.back().reason == verdict.reason) {
    return false;
  }
  History& history = edit();
  push(history.transitions, {finding.wall_time, verdict.state, verdict.reason, verdict.message},
       kept_transitions);
  if (verdict.state == State::dead) history.last_death = finding;
  return true;
}

}  // namespace stillalive
