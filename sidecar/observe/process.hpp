#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace stillalive {

// The app's processes, from /proc: those whose command line holds app.process, and their descendants.
class ProcessWatch {
 public:
  explicit ProcessWatch(std::string proc = "/proc") : proc_(std::move(proc)) {}

  // `running` speaks of the time since the look before.
  const ProcessReport& look(const std::string& text, Time now);
  const ProcessReport& report() const { return report_; }

 private:
  struct Thread {
    bool runnable = false;
    Duration waited{};
  };

  std::map<int, Duration> find_cpu_times(const std::string& text) const;

  std::string proc_;
  ProcessReport report_;
  std::map<int, Duration> cpu_times_;
  std::map<int, Thread> threads_;
  Time last_look_;
};

}  // namespace stillalive
