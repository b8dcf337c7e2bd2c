#pragma once

#include "verdict/clocks.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

struct JudgeMemory {
  AppRun run;
  bool armed = false;  // on the ladder: /livez has been asked, or the route has passed
  std::optional<Time> served_at, backlog_moved_at;
  int reprieves = 0;
};

// Runs the table of clocks on the table of causes. Pure: evidence and the time go in, and a verdict comes
// out. docs/deciding.md tells it in words.
class Judge {
 public:
  explicit Judge(double jitter = 0, const JudgeMemory& memory = {}) : jitter_(jitter), memory_(memory) {}

  const Verdict& step(const Evidence& evidence, const Limits& limits, Time now);
  const Verdict& verdict() const { return verdict_; }
  Briefing briefing(const Limits& limits) const;

  // For a reload that points the sidecar somewhere else.
  void forget_app();
  void forget_liveness_route() { memory_.run.route = {}; }

  const JudgeMemory& memory() const { return memory_; }

 private:
  Situation situation(const Evidence& evidence, const Limits& limits) const;
  void begin_new_run(const Limits& limits);
  void run_clocks(const Evidence& evidence, const Limits& limits, Duration elapsed);
  void follow_signals(const Evidence& evidence, const Limits& limits, Duration elapsed);
  void note_progress(const Evidence& evidence, const Limits& limits, Time now);
  void follow_routes(const Evidence& evidence, const Limits& limits);
  void gather_grounds(const Evidence& evidence, const Limits& limits);
  void follow_clients(const Limits& limits);
  void read_clocks(const Evidence& evidence, const Limits& limits);
  void reprieve_if_restarted(const Evidence& evidence, const Limits& limits);

  double jitter_;
  JudgeMemory memory_;
  Verdict verdict_;
  std::optional<Time> last_step_;
  uint64_t failed_probes_ = 0;
};

}  // namespace stillalive
