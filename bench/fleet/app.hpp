#pragma once

#include <deque>
#include <map>

#include "base/time.hpp"

namespace stillalive::fleet {

enum class Sender { client, health_check };

struct Request {
  Sender sender = Sender::client;
  Time sent;
  Time deadline = Time::max();  // when the sender gives up
};

// A server with one event loop, as Node is. Each turn accepts one connection and serves every request that
// is ready, whether or not its client is still there.
class App {
 public:
  App(double capacity, size_t accept_limit) : capacity_(capacity), accept_limit_(accept_limit) {}

  // A full accept queue drops the SYN, which is sent again 1, 3, 7… seconds after the first. The sidecar
  // does not back off like that: it opens another connection.
  void connect(const Request& request, Time now) {
    if (now >= request.deadline) return;
    if (accept_queue_.size() < accept_limit_) return accept_queue_.push_back(request);
    retries_.emplace(now + (request.sender == Sender::client ? now - request.sent + 1s : 2s), request);
  }

  void set_capacity(double capacity) { capacity_ = capacity; }

  void send_on_open_connection(const Request& request) { next_turn_.push_back(request); }

  void run(Time now, Duration step, auto&& answer) {
    while (!retries_.empty() && retries_.begin()->first <= now) {
      connect(retries_.extract(retries_.begin()).mapped(), now);
    }
    for (work_ += capacity_ * seconds(step); work_ > 0; turn_.pop_front()) {
      if (turn_.empty()) start_turn();
      if (turn_.empty()) {
        work_ = 0;  // idle time cannot be saved up
        return;
      }
      if (turn_.front().sender == Sender::client) work_ -= 1;
      answer(turn_.front());
    }
  }

  // How long the unread requests will take.
  Duration wait() const {
    const auto unread = static_cast<double>(accept_queue_.size() + turn_.size() + next_turn_.size());
    return std::chrono::duration_cast<Duration>(1s * unread / capacity_);
  }

 private:
  void start_turn() {
    turn_.swap(next_turn_);
    if (accept_queue_.empty()) return;
    turn_.push_back(accept_queue_.front());
    accept_queue_.pop_front();
  }

  double capacity_;
  size_t accept_limit_;
  double work_ = 0;  // unused CPU time, in requests
  std::deque<Request> accept_queue_, turn_, next_turn_;
  std::multimap<Time, Request> retries_;
};

}  // namespace stillalive::fleet
