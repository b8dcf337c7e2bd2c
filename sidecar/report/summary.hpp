#pragma once

#include "report/report.hpp"

// The first line of `status`, which the page and `pods` show too.
namespace stillalive {

Condition condition_of(const Assessment& assessment, const ReadinessDecision& readiness);

struct Summary {
  std::string condition;  // what is wrong
  Duration lasted{};
  std::string detail;  // its cause, whether the pod is in service, and what the sidecar will do

  std::string line() const;
};

Summary summarize(const Report& report, Time now);

}  // namespace stillalive
