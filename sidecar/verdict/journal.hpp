#pragma once

#include "verdict/report.hpp"

namespace stillalive {

// Keeps the History.
class Journal {
 public:
  // Returns whether the state or the reason changed.
  bool note(const Finding& finding, bool measures_lag);

  const std::shared_ptr<const History>& history() const { return history_; }

 private:
  History& edit();

  std::shared_ptr<const History> history_ = std::make_shared<History>();
  TimelinePoint point_;
  std::optional<Time> point_began_;
};

}  // namespace stillalive
