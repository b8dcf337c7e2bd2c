#pragma once

#include "manifest/value.hpp"

namespace stillalive::manifest {

enum class Rule {
  shared_route,
  short_timeout,
  liveness_before_readiness,
  tcp_liveness,
  no_startup_allowance,
  unknown_port,
  invalid_probe,
  miswired,
  unknown_rule,
};

std::string_view name_of(Rule rule);
std::string_view severity_of(Rule rule);

struct Finding {
  uint32_t line;
  Rule rule;
  std::string message;  // the cause, then the fix
};

// In the order of their lines. Throws InputError.
std::vector<Finding> lint(const yaml::Source& source);

}  // namespace stillalive::manifest
