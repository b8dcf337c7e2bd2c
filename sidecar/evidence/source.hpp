#pragma once

#include <functional>

#include "evidence/requests.hpp"
#include "evidence/signal.hpp"

namespace stillalive {

// What the last verdict has to tell the sources.
struct Briefing {
  Duration prompt_within{};       // an answer of the liveness route is late after this
  std::optional<Time> served_at;  // when clients last seemed to be served
  std::optional<Time> backlog_moved_at;
  Duration glance_period{};
  Duration unanswered_for{};
  std::optional<Time> in_doubt_since;  // clients may be stuck since then, although the app passes
};

// All that a source may look at.
struct Sight {
  const Observation& seen;
  Briefing briefing;
  Time now;
  // Since the socket sample before this one. Without it, a source forgets the sockets that it knew.
  std::optional<Duration> window;
  std::optional<Requests> requests;  // at a step with a socket sample
  bool listening = false;     // an app that has closed its listener is gone, though it serves old connections
  bool has_listened = false;  // in any run
  bool database_has_passed = false;
  Duration since_answer{};  // since the last health request that got an answer was made
  Duration since_pass{};    // the same, for a pass of the liveness route

  // A wait that began longer ago did not stop the app, which has served since.
  Duration since_served(Duration since_own_request) const {
    // A pool fills before its callers queue.
    constexpr Duration time_to_fill = 1min;
    return std::max(since_own_request,
                    briefing.in_doubt_since ? now - *briefing.in_doubt_since + time_to_fill : 0s);
  }
};

// One kind of evidence, in a file of its own. It may keep a memory: each run of the app gets a fresh copy.
using Source = std::function<void(const Sight&, Signals&)>;

inline std::vector<Source>& all_sources() {
  static std::vector<Source> sources;
  return sources;
}

// A source's file ends with one of these, so that no other file has to name it.
struct Enlist {
  explicit Enlist(Source source) { all_sources().push_back(std::move(source)); }
};

// The kernel's times are in ticks of up to this.
constexpr Duration kernel_tick = 10ms;

}  // namespace stillalive
