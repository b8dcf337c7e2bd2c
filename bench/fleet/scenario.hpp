#pragma once

#include <cstdint>

#include "rules.hpp"

namespace stillalive::fleet {

struct Scenario {
  int replicas = 2;
  int slow_replicas = 0;  // each has a fifth of the capacity, during `length`
  double capacity = 40;   // requests a second, for one pod
  size_t accept_queue = 511;

  double load = 1.33;  // times the capacity of the pods that are not slow
  Duration client_timeout = 60s;
  bool kept_alive = false;

  Duration probe_period = 2s;
  int failure_threshold = 3;
  Duration endpoint_delay = 1s;  // from the kubelet's verdict to the proxy's rules

  Duration length = 120s;
  Duration calm{};  // time at two thirds of capacity afterwards
  uint64_t seed = 1;
};

struct Outcome {
  double successes = 0;      // share of the requests that were both sent and answered during `length`
  double empty_seconds = 0;  // with no pod in the Service
  double departures = 0;     // from the Service, for one pod in one minute of the second half of `length`
  double peer_requests = 0;  // sent by one pod in one second of `length`
  double settled_after = 0;  // seconds of `calm` until every pod was in the Service for good
};

Outcome simulate(const Scenario& scenario, MakeRule make_rule);

}  // namespace stillalive::fleet
