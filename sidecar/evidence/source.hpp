#pragma once

#include <functional>

#include "evidence/observation.hpp"
#include "evidence/signal.hpp"

namespace stillalive {

// What the last verdict has to tell the sources.
struct Briefing {
  Duration prompt_within{};       // an answer of the liveness route is late after this
  std::optional<Time> served_at;  // when clients last seemed to be served
};

// All that a source may look at.
struct Sight {
  const Observation& seen;
  Briefing briefing;
  Time now;
  // Since the socket sample before this one. Without it, a source forgets the sockets that it knew.
  std::optional<Duration> window;
  bool listening = false;     // an app that has closed its listener is gone, though it serves old connections
  bool has_listened = false;  // in any run
  bool database_has_passed = false;
  Duration since_answer{};  // since the last health request that got an answer was made
  Duration since_pass{};    // the same, for a pass of the liveness route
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
