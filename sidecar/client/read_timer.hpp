#pragma once

#include <functional>
#include <memory>

#include "client/network.hpp"

namespace stillalive {

// What is known of whether the app has read a request.
struct ReadProgress {
  bool is_read = false;
  std::optional<Duration> waited;  // until the read, or so far; absent if the app's socket cannot be seen
};

// Times how long the app takes to read the first bytes of one connection, by looking up the app's end of it:
// after 2.5 ms, and then 1.5 times later each time. Nothing cheaper shows a read.
class ReadTimer {
 public:
  using Report = std::function<void(const ReadProgress&)>;

  // `held_up` is how long a full accept queue delayed the connection. `socket` must outlive this.
  ReadTimer(Network& network, int socket, Duration held_up, Report report);
  ReadTimer(const ReadTimer&) = delete;
  ReadTimer& operator=(const ReadTimer&) = delete;
  ~ReadTimer();

  // The app has answered or hung up, so it has read by now.
  void note_heard();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace stillalive
