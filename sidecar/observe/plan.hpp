#pragma once

#include <vector>

#include "settings/settings.hpp"
#include "verdict/verdict.hpp"

// What to look at and what to ask, and when. Pure: the observer only carries it out.
namespace stillalive {

// The requests to one route.
struct RequestLog {
  std::vector<Time> open;  // when each was made, oldest first
  Time last_asked, last_answered;
  std::optional<Answer::Kind> last_kind;
  bool youngest_is_queued = false;  // in the app's one accept queue, where it cannot be lost

  std::optional<Duration> waited(Time now) const {
    return open.empty() ? std::nullopt : std::optional(now - open.front());
  }
};

// What the observer has done so far.
struct Logbook {
  RequestLog health, liveness;
  std::optional<Duration> liveness_waited;  // as in the Observation
  // Of a tcp:// liveness route: since when a connection waits to be accepted, and when that was last checked.
  std::optional<Time> unaccepted_since;
  Time acceptance_checked;
  Duration canary_waited{};
  Time listeners_seen, process_seen;
  std::optional<Time> sampling_since, sampled;  // while sampling
  Time last_sampled;
  Duration sample_cost{};
  bool was_late = false;  // at the step before
  bool has_slot_reading = false;
  bool is_first_step = true;
};

// Before a step.
struct Looks {
  bool listeners = false, sockets = false, closes = false, process = false, acceptance = false;
  bool keeps_sampling = false;
};
Looks plan_looks(const Logbook& log, const Verdict& verdict, const Settings& settings, Time now,
                 bool probe_is_waiting = false);

struct Ask {
  bool now = false;
  std::optional<size_t> in_place_of;  // an open request to give up first
  Time next = Time::max();            // when to plan again
};

// What readiness wants to know.
struct Wishes {
  bool probe_is_waiting = false;
  bool peers = false;
};

// After a step.
struct Plan {
  Ask health, liveness;
  std::optional<Duration> canary_interval;
  bool slots = false, database = false, peers = false;
  Time next_step;
};
Plan plan_requests(const Logbook& log, const Verdict& verdict, Wishes wishes, const Settings& settings,
                   Time now);

}  // namespace stillalive
