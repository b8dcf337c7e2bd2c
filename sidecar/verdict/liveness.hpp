#pragma once

#include <array>

#include "verdict/limits.hpp"
#include "verdict/observation.hpp"
#include "verdict/slots.hpp"
#include "verdict/verdict.hpp"

namespace stillalive {

// What is known of one run of the app. Plain bytes, so that it can outlive the worker process.
struct AppRecord {
  std::array<uint64_t, 8> listener_ids{};
  bool started = false;  // it has made progress on this listener
  bool has_passed = false;
  std::optional<Answer::Kind> last_answer;
  Duration last_took{};
  Duration since_answer = longest_duration;  // from when that request was made
  Duration since_progress{};
  bool progressed_while_late = false;
  Duration refusal_excuses{};  // how much longer a refused connection to a dependency is to blame
  bool reports_failure = false;
  SlotLedger slots;
  SlotLedger::Finding slots_finding{};
  std::array<Duration, reason_names.size()> clocks{};
  std::optional<Reason> death;
  uint64_t failed_probes = 0;  // since the death

  Duration& clock(Reason reason) { return clocks.at(static_cast<size_t>(reason)); }
  Duration clock(Reason reason) const { return clocks.at(static_cast<size_t>(reason)); }
};

struct LivenessMemory {
  AppRecord app;
  bool has_seen_listener = false;
  bool elsewhere = false;  // the app answers, from a listener that sock_diag does not show
  bool database_has_passed = false;
  int reprieves = 0;
};

// The rule. Pure: observations and the time go in, and a verdict comes out. docs/deciding.md tells it in
// words.
class Liveness {
 public:
  // `jitter`, from 0 to 1, spreads the replicas' unready_after.
  explicit Liveness(double jitter = 0, const LivenessMemory& memory = {})
      : jitter_(jitter), memory_(memory) {}

  const Verdict& step(const Observation& seen, const Limits& limits, Time now);

  bool wants_sockets(std::optional<Duration> waited, const Limits& limits) const;

  // For a reload that points the sidecar somewhere else.
  void watch_another_app();
  void forget_self_reports();
  void check_another_database() { memory_.database_has_passed = false; }

  const LivenessMemory& memory() const { return memory_; }

 private:
  void forget_app();
  void follow_listeners(const Observation& seen);
  void follow_answer(const Answer& answer, const Limits& limits);
  void follow_traffic(const Observation& seen, const Limits& limits, Time now);
  void find_blame(const Observation& seen);
  void run_clocks(const Observation& seen, Duration elapsed);
  void note_progress(std::string what);
  void note_sign_of_life(std::string_view what);
  State living_state(const Observation& seen, const Limits& limits) const;
  std::optional<Duration> limit_for(Reason reason, const Limits& limits) const;
  bool is_unrecovered(const Observation& seen) const;
  bool may_condemn(Reason reason, const Observation& seen) const;
  void judge(const Observation& seen, const Limits& limits);
  void reprieve_if_restarted(const Observation& seen, const Limits& limits);

  double jitter_;
  LivenessMemory memory_;
  TrafficTracker tracker_;
  Verdict verdict_;
  State living_state_ = State::starting;
  std::optional<Time> last_step_;
  uint64_t failed_probes_ = 0;
};

}  // namespace stillalive
