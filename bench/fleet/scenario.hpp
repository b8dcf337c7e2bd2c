#pragma once

#include <cstdint>

#include "base/time.hpp"

namespace stillalive::fleet {

// What decides a pod's readiness.
struct Rule {
  bool probed = true;
  bool sheds = false;       // inject --shed, which also probes each second and allows one failure
  bool asks_peers = false;  // inject --peers
};

// The first two go through a Service.
enum class Route { new_connections, kept_alive, ingress };

struct Scenario {
  int replicas = 2;
  int slow_replicas = 0;  // each has a fifth of the capacity, during `length`
  double capacity = 40;   // requests a second, for one pod
  size_t accept_queue = 511;

  double load = 1.33;  // times the capacity of the pods that are not slow
  double swing = 0;    // the load is this much higher for 5 s, and then as much lower for 5 s
  Duration client_timeout = 60s;
  Route route = Route::new_connections;

  Duration probe_period = 2s;
  int failure_threshold = 3;
  Duration endpoint_delay = 1s;  // from the kubelet's verdict to the proxy's rules

  Duration length = 120s;
  Duration calm{};  // time at two thirds of capacity afterwards
  uint64_t seed = 1;
};

struct Outcome {
  // Share of the requests sent during `length`. Through a Service, the answer too must come in that time.
  double successes = 0;
  double empty_seconds = 0;  // with no pod in the Service
  double departures = 0;     // from the Service, for one pod in one minute of the second half of `length`
  double changes = 0;        // of readiness, for one pod in one minute of `length`
  double peer_requests = 0;  // sent by one pod in one second of `length`
  double settled_after = 0;  // seconds of `calm` until every pod was in the Service for good
};

Outcome simulate(const Scenario& scenario, Rule rule);

}  // namespace stillalive::fleet
