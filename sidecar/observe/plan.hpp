#pragma once

#include "observe/acceptance.hpp"
#include "observe/request_log.hpp"
#include "readiness/needs.hpp"
#include "settings/settings.hpp"
#include "verdict/verdict.hpp"

// Decides what to read and what to ask, and when. Does no I/O: the Observer carries it out.
namespace stillalive {

struct RouteState {
  RequestLog requests;
  bool youngest_is_queued = false;  // the last request waits in the app's only accept queue, so is not lost
  Time probed_at;                   // when the kubelet last asked the sidecar for this route
};

// What the observer has done so far.
struct ObserverState {
  RouteState health, liveness, startup;
  Time run_began;  // when the present listener appeared, or the last one went
  bool startup_has_passed = false;
  Acceptance acceptance;
  bool seems_behind = false;  // the app's accept queue is not empty, or it was slow to read our last request
  Time listeners_seen, process_seen;
  std::optional<Time> sampling_since;
  Time last_sampled;
  Duration sample_cost{};
  bool sample_failed = false;
  bool was_late = false;  // a request to app.url was over the budget at the last step
  bool has_slot_reading = false;
  bool is_first_step = true;
};

// How long the oldest request to the liveness route has gone unanswered, or its connection unaccepted.
std::optional<Duration> liveness_waited(const ObserverState& state, const Settings& settings, Time now);

// Whether the kubelet is probing liveness now; in observe mode, whether it would be.
bool is_probed(const ObserverState& state, const Settings& settings, Time now);

// What to read from the kernel before the verdict is updated.
struct Looks {
  bool listeners = false, sockets = false, closes = false, process = false, acceptance = false;
  bool keeps_sampling = false;
};
Looks plan_looks(const ObserverState& state, const Verdict& verdict, const ReadinessNeeds& needs,
                 const Settings& settings, Time now);

// What to do on one route. A request is identified by the time at which it was made.
struct Ask {
  std::vector<Time> leave;   // to half-close
  std::optional<Time> drop;  // to close, to make room
  bool now = false;          // make a new request
  bool stays_open = false;
  Duration timeout{};
  Time next = Time::max();        // when to plan again
  Time probe_from = Time::max();  // from then on, a probe makes the next request
};

// What to ask after the verdict is updated.
struct Plan {
  Ask health, liveness, startup;
  bool lag = false, slots = false, database = false, peers = false;
  Time next_step;
};
Plan plan_requests(const ObserverState& state, const Verdict& verdict, const ReadinessNeeds& needs,
                   const Settings& settings, Time now);

}  // namespace stillalive
