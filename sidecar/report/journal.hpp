#pragma once

#include "report/report.hpp"

namespace stillalive {

// The line of the log for a change of state.
std::string log_line(const Verdict& verdict, bool observe_only, bool probed, bool held);

// Adds each assessment to the History.
class Journal {
 public:
  // Returns whether the state or the reason changed.
  bool note(const Assessment& assessment);

  const std::shared_ptr<const History>& history() const { return history_; }

 private:
  History& edit();  // makes a copy, since published reports share the old one

  std::shared_ptr<const History> history_ = std::make_shared<History>();
  TimelinePoint point_;
  std::optional<Time> point_began_;
};

}  // namespace stillalive
