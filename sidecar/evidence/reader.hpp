#pragma once

#include <array>

#include "evidence/source.hpp"

namespace stillalive {

struct Clients {
  int connections = 0;
  int waiting = 0;    // unanswered requests whose client is still there
  int abandoned = 0;  // and those whose client has left (CLOSE_WAIT)
};

// What one observation shows.
struct Evidence {
  Observation seen;
  Findings found;
  bool new_listener = false;  // also when the last listener has closed
  bool listening = false;
  bool sockets_visible = false;
  bool is_complete = false;        // this step has a sample to compare with the last, and is not `deaf`
  std::optional<Clients> clients;  // while the last sample is fresh
};

// Trivially copyable, so that it can be handed over to a new worker process.
struct ReaderMemory {
  std::array<uint64_t, 8> listener_ids{};
  bool has_seen_listener = false;
  bool elsewhere = false;  // the app answers, from a listener that sock_diag does not show
  bool refused = false;    // the last request to app.url was refused
  bool database_has_passed = false;
  std::optional<Time> answered_request;  // when the last request that app.url answered was made
  std::optional<Time> passed_request;    // when the last request that the liveness route passed was made
};

// Notices when the app's listener is replaced, and hands each observation to every source.
class EvidenceReader {
 public:
  explicit EvidenceReader(const ReaderMemory& memory = {}) : memory_(memory) {}

  Evidence read(Observation observation, const Feedback& feedback, Time now);

  // For a reload that points the sidecar somewhere else.
  void watch_another_app();
  void check_another_database() { memory_.database_has_passed = false; }
  void start_sources_afresh();

  const ReaderMemory& memory() const { return memory_; }

 private:
  bool follow_listeners(const Listeners& listeners, const std::optional<Answer>& answer);
  void follow_answer(Answer& answer, Time now);
  void follow_sample(SourceInput& input);

  ReaderMemory memory_;
  std::vector<Source> sources_ = all_sources();
  RequestFollower requests_;
  Clients clients_;
  Time sampled_at_;
  bool is_comparable_ = false;  // the next sample can be compared with the last
};

}  // namespace stillalive
