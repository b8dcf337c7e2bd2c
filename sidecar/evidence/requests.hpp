#pragma once

#include "evidence/observation.hpp"
#include "evidence/socket_memory.hpp"

namespace stillalive {

// A request is old once it has waited this long.
constexpr Duration old_age = 400ms;

// The clients' requests at one socket sample, and what became of those before it.
struct Requests {
  struct Waiting {
    Duration age{};
    bool queued = false, unread = false, abandoned = false;
    bool turned_old = false;  // at this sample
  };
  std::vector<Waiting> waiting;
  std::vector<Duration> waits;  // of those that ended, answered or not
  int answered = 0;
  int answered_old = 0;   // so the app was at work on them, or on those ahead
  int given_up = 0;       // old ones that no sample had shown as old
  bool complete = false;  // it includes the connections that came and went between two samples
};

// Follows requests from one sample to the next. Pure.
class RequestFollower {
 public:
  Requests follow(const SocketSample& sample, std::optional<Duration> window);

 private:
  struct Connection {
    uint64_t read = 0, written = 0;
    uint32_t exchanges = 0;
    std::optional<Duration> age;  // of its request
    bool is_streaming = false;    // what the client sends is an upload or a pong, and awaits no answer
  };

  void follow_open(const Socket& socket, std::optional<Duration> window, Requests& requests);
  void follow_closed(const Socket& socket, Requests& requests);

  SocketMemory<Connection> memory_;
};

}  // namespace stillalive
