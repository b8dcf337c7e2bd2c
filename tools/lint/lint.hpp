#pragma once

#include "manifest/survey.hpp"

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
  no_give_up_after,
  adjusted_setting,
  bad_annotation,
  hpa_resource,
  unknown_kind,
};

enum class Severity {
  note,     // harmless in many apps, and lint cannot tell in which; it fails no build
  warning,  // it does harm under load, or when the app hangs
  error,    // the pod is broken already
};

std::string_view name_of(Rule rule);
std::string_view name_of(Severity severity);

struct Finding {
  uint32_t line;
  Rule rule;
  Severity severity;
  std::string message;  // the cause, then the fix
};

// In the order of their lines. Throws InputError.
std::vector<Finding> lint(const yaml::File& file, const Survey& survey = {});

}  // namespace stillalive::manifest
