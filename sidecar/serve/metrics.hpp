#pragma once

#include "serve/routes.hpp"

namespace stillalive {

// /metrics, in Prometheus' text format. Every label value is a constant, so none needs escaping.
std::string write_metrics(const Report& report, const ProbeCounts& probes, Time now);

}  // namespace stillalive
