#include "report/journal.hpp"

#include "base/format.hpp"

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

std::string log_line(const Verdict& verdict, bool observe_only, bool probed, bool held) {
  std::string line = fmt::format("{}: {}", name(verdict.state), verdict.message);
  if (verdict.state != State::dead) return line;
  const Facts& facts = verdict.facts;
  if (facts.listeners)
    line +=
        fmt::format("; accept queue {} of {}", facts.listeners->queue_length, facts.listeners->queue_limit);
  if (facts.clients)
    line +=
        fmt::format(", {} requests waiting, {} abandoned", facts.clients->waiting, facts.clients->abandoned);
  return fmt::format("{}; {}", line,
                     observe_only                             ? "would restart, but mode is observe"
                     : held                                   ? "would restart, but stillalive/hold is set"
                     : verdict.action == LivenessAction::pass ? "would restart, but mode is bypass"
                     : !probed ? "no probe has asked /livez, so nothing restarts it"
                               : "failing /livez to restart it");
}

History& Journal::edit() {
  const auto copy = std::make_shared<History>(*history_);
  history_ = copy;
  return *copy;
}

bool Journal::note(const Assessment& assessment) {
  const Verdict& verdict = assessment.verdict;
  point_began_ = std::max(point_began_.value_or(assessment.at), assessment.at - Duration(10min));
  for (; assessment.at - *point_began_ >= TimelinePoint::step; *point_began_ += TimelinePoint::step) {
    push(edit().timeline, point_, kept_points);
    // A point with no assessment in its time is `unknown`.
    point_ = {.state =
                  assessment.at - *point_began_ < TimelinePoint::step * 2 ? verdict.state : State::unknown};
  }
  // A point shows any state but `healthy` that occurred in its five seconds, however briefly.
  if (verdict.state != State::healthy && point_.state != State::dead) point_.state = verdict.state;
  point_.lag = std::max(point_.lag, assessment.lag.current(assessment.at));

  const auto& transitions = history_->transitions;
  if (!transitions.empty() && transitions.back().state == verdict.state &&
      transitions.back().reason == verdict.reason) {
    return false;
  }
  History& history = edit();
  push(history.transitions, {assessment.wall_time, verdict.state, verdict.reason, verdict.message},
       kept_transitions);
  if (verdict.state == State::dead) history.last_death = assessment;
  return true;
}

}  // namespace stillalive
