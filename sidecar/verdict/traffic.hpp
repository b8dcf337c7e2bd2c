#pragma once

#include <vector>

#include "verdict/observation.hpp"

namespace stillalive {

// Unanswered requests.
struct Backlog {
  int waiting = 0;    // the client is still there
  int abandoned = 0;  // the client has left (CLOSE_WAIT)
};

// What one socket sample shows, set against those before it.
struct Traffic {
  bool compared = false;  // there was a sample before
  Duration window{};      // since that sample

  // Progress.
  int answers = 0;
  int kept_alive_answers = 0;  // those of them on connections that are still open
  int cleared = 0;             // requests whose clients had left, which the app got round to
  int accepted = 0;            // from the queue in which our request waits

  // Signs of life.
  bool transferring = false;  // an upload being read, or a download that its client is still taking
  bool calling_out = false;

  // Blame.
  bool awaiting_dependency = false;
  bool refused_by_dependency = false;

  int clients = 0;
  Backlog backlog;

  bool progress() const { return answers + cleared + accepted > 0; }
};

// Follows sockets from sample to sample, for as long as samples come without a break.
class TrafficTracker {
 public:
  // An outbound wait counts only if it is younger than `since_answer`: an older one did not stop the app.
  Traffic compare(const SocketSample& sample, Time now, Duration since_answer);

 private:
  struct Known {
    uint64_t id = 0;
    uint64_t read = 0, written = 0, acknowledged = 0;
    uint64_t answered = 0;  // `read` when the socket last wrote
    bool holds_request = false;
    bool in_hand = false;  // the app has read that request, and the client still waits
    int samples_abandoned = 0, samples_missing = 0;
  };

  const Known* find(uint64_t id) const;
  Known follow_client(const Socket& socket, const Known* before, Traffic& traffic) const;
  void note_closed(const Socket& socket, Time now, Traffic& traffic) const;

  std::vector<Known> known_;  // by id
  std::optional<Time> last_sample_, sample_before_last_;
  Time first_sample_;
  uint32_t queue_before_ = 0;
  bool request_queued_ = false;
};

}  // namespace stillalive
