#pragma once

#include "verdict/clocks.hpp"
#include "verdict/failed_probes.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

// Trivially copyable, so that it can be handed over to a new worker process.
struct JudgeMemory {
  AppRun run;
  FailedProbes probes;
  bool is_probed = false;
  std::optional<Time> served_at, backlog_moved_at;
};

// Decides whether the app is dead, by the tables in causes.cpp and clocks.cpp. It does no I/O: evidence and
// the time go in, and a verdict comes out. docs/deciding.md describes the same steps, in the same order.
class Judge {
 public:
  explicit Judge(double jitter = 0, const JudgeMemory& memory = {}) : jitter_(jitter), memory_(memory) {}

  const Verdict& step(const Evidence& evidence, const Limits& limits, Time now);
  const Verdict& verdict() const { return verdict_; }
  Feedback feedback(const Limits& limits) const;

  // For a reload that points the sidecar somewhere else.
  void forget_app();
  void forget_liveness_route() { memory_.run.route = {}; }

  const JudgeMemory& memory() const { return memory_; }

 private:
  Situation situation(const Evidence& evidence, const Limits& limits) const;
  void run_clocks(const Evidence& evidence, const Limits& limits, Duration elapsed);
  void follow_restarts(const Evidence& evidence, const Limits& limits, Time now);
  void follow_signals(const Evidence& evidence, const Limits& limits, Time now);
  void follow_routes(const Observation& seen, const Limits& limits, Time now);
  void gather_facts(const Evidence& evidence, const Limits& limits);
  void read_clocks(const Evidence& evidence, const Limits& limits);
  void decide(const Evidence& evidence, const Limits& limits, Time now);

  double jitter_;
  JudgeMemory memory_;
  Verdict verdict_;
  std::optional<Time> last_step_;
};

}  // namespace stillalive
