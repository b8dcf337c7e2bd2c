#pragma once

#include <string>

#include "evidence/observation.hpp"
#include "verdict/limits.hpp"

// The lines that `run --record` writes: the limits, then one line a step. Tests replay them through the rule.
namespace stillalive {

struct RecordedStep {
  Duration at{};
  Observation seen;
};

std::string write_line(const Limits& limits);
std::string write_line(const RecordedStep& step);

}  // namespace stillalive
