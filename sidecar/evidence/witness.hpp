#pragma once

#include <array>

#include "evidence/clients.hpp"
#include "evidence/source.hpp"

namespace stillalive {

// What one observation shows: the sources' signals, and the plain facts that the clocks run on.
struct Evidence {
  Signals signals;
  RouteNews health, liveness;
  bool new_listener = false;  // or none, where there was one
  bool listening = false;
  bool sockets_visible = false;
  std::optional<Clients> clients;  // at a step with a socket sample
  bool compared = false;           // that sample had one before it
  bool deaf = false;               // it was taken without listening for closes
  uint32_t queue_length = 0, queue_limit = 0;
  Duration lag{}, canary_waited{};
  DatabaseHealth database{};
  bool probed = false;
  uint64_t failed_probes = 0;
};

// Plain bytes, so that it can outlive the worker process.
struct WitnessMemory {
  std::array<uint64_t, 8> listener_ids{};
  bool has_seen_listener = false;
  bool elsewhere = false;  // the app answers, from a listener that sock_diag does not show
  bool refused = false;    // the last health request was
  bool database_has_passed = false;
  std::optional<Time> answered_request, passed_request;  // when each was made
};

// Tells one run of the app from the next, and puts each observation to every source. Pure.
class Witness {
 public:
  explicit Witness(const WitnessMemory& memory = {}) : memory_(memory) {}

  Evidence read(Observation seen, const Briefing& briefing, Time now);
  // Sampling has stopped, so the next sample has nothing to be compared with.
  void rest() { last_sample_.reset(); }

  // For a reload that points the sidecar somewhere else.
  void watch_another_app();
  void check_another_database() { memory_.database_has_passed = false; }
  void start_sources_afresh();

  const WitnessMemory& memory() const { return memory_; }

 private:
  bool follow_listeners(const Listeners& listeners, const std::optional<Answer>& answer);
  void follow_answer(Answer& answer, Time now);

  WitnessMemory memory_;
  std::vector<Source> sources_ = all_sources();
  RequestFollower requests_;
  std::optional<Time> last_sample_;
};

}  // namespace stillalive
