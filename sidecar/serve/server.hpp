#pragma once

#include <atomic>
#include <functional>
#include <unordered_map>
#include <vector>

#include "serve/caller.hpp"
#include "serve/departures.hpp"

namespace stillalive {

// The serving thread. It answers from the last report, and waits on nothing but its callers.
// It uses epoll itself, because Asio arms a socket anew for every request, and that lost to HAProxy.
class Server {
 public:
  // `ask_app` wakes the watching thread for a readiness probe. `turns` goes up whenever the listener is
  // attended to, for the keeper to see.
  Server(int listener, Noticeboard& board, std::function<void()> ask_app, std::atomic<uint64_t>& turns);

  [[noreturn]] void run();
  // From any thread: a report has settled the readiness probes that were waiting.
  void notify() const;

 private:
  // A caller that could not be served on the spot.
  struct Visit {
    Caller caller;
    Caller::Needs awaited = Caller::Needs::nothing;
    uint64_t last_turn = 0;
  };

  bool watch(int operation, int descriptor, uint32_t events) const;
  bool accept();
  void greet(Caller caller);
  void keep_spares();
  bool free_a_descriptor();
  void evict();
  void dismiss(int socket);
  void see_off(Caller& caller);
  void advance(int socket);
  void await(Visit& visit, Caller::Needs needs);
  void resume_probes();
  void expire(Time now);

  int listener_;
  Descriptor poller_, bell_;
  Noticeboard& board_;
  RecentRequests recent_;
  Routes routes_;
  std::function<void()> ask_app_;
  std::atomic<uint64_t>& turns_;
  std::unordered_map<int, Visit> visits_;  // by socket
  Departures departures_;
  uint64_t visit_turns_ = 0;
  Time first_deadline_ = Time::max();  // may be too early, and is never too late
  std::vector<Descriptor> spares_;     // given up one by one when descriptors run out
};

}  // namespace stillalive
