#pragma once

#include <set>

#include "evidence/observation.hpp"
#include "evidence/socket_memory.hpp"

namespace stillalive {

// A request is old once it has waited this long.
constexpr Duration old_age = 400ms;

// The clients' requests at one socket sample, and how those since the last sample ended.
//
// Unread bytes are a fact. "Read and not yet answered" is a guess, since a WebSocket's message or a line of a
// log looks the same. A guess counts only on a port that has answered before, and only with a second sign:
// it is the first request of its connection, or a surer request has waited at least half as long. The surer
// ones are the health request, unread requests and first requests.
struct Requests {
  struct Waiting {
    Duration age{};
    bool queued = false, unread = false, abandoned = false;
    bool turned_old = false;  // at this sample
  };
  std::vector<Waiting> waiting;
  std::vector<Duration> waits;  // of those that ended, answered or not
  int connections = 0;
  int answered = 0;
  int answered_old = 0;        // after a long wait, which shows a backlog and not a hang
  int left_unseen = 0;         // old ones whose clients left before a sample showed them as old
  bool complete = false;       // it includes the connections that opened and closed between two samples
  bool has_old_guess = false;  // an old guess did not count, so the wait is not known to be short
};

// Follows requests from one sample to the next.
class RequestFollower {
 public:
  // `health_wait` is absent until app.url has answered a request.
  Requests follow(const SocketSample& sample, std::optional<Duration> gap,
                  std::optional<Duration> health_wait);

 private:
  struct Connection {
    uint64_t read = 0, written = 0;
    uint32_t exchanges = 0;
    std::optional<Duration> age;  // of its request
    bool is_unread = false;
    bool is_streaming = false;  // what the client sends is an upload or a pong, and awaits no answer
  };

  void find_second_sign(const SocketSample& sample, std::optional<Duration> health_wait);
  bool is_on_answering_port(const Socket& socket) const;
  bool counts(const Socket& socket) const;
  void follow_open(const Socket& socket, std::optional<Duration> gap, Requests& requests);
  void follow_closed(const Socket& socket, Requests& requests);

  SocketMemory<Connection> memory_;
  std::set<uint16_t> answering_ports_;
  bool health_is_answered_ = false;
  Duration surest_wait_{};  // the longest wait of a surer request, at this sample
};

}  // namespace stillalive
