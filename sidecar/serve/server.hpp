#pragma once

#include <atomic>
#include <functional>
#include <unordered_map>
#include <vector>

#include "serve/caller.hpp"
#include "serve/departures.hpp"

namespace stillalive {

// The serving thread. It answers from the last report, and waits on nothing but its callers.
// It uses epoll directly, because Asio makes one more system call for every request.
class Server {
 public:
  // `ask_app` wakes the watching thread for a readiness probe. `accepted` counts connections, so that the
  // keeper can tell that this thread works.
  Server(int listener, SharedState& shared, RedirectProofs& proofs, PreStop& prestop,
         std::function<void()> ask_app, std::atomic<uint64_t>& accepted);

  [[noreturn]] void run();
  // From any thread: the callers that wait for readiness or stacks may have their answer.
  void notify() const;

 private:
  // A caller whose connection stays open after its first advance().
  struct Visit {
    Caller caller;
    Caller::Needs awaited = Caller::Needs::nothing;
    uint64_t last_active = 0;  // in the order of activity_
  };

  bool watch(int operation, int descriptor, uint32_t events) const;
  bool accept();
  void serve_new(Caller caller);
  void keep_spares();
  bool free_a_descriptor();
  void evict();
  void dismiss(int socket);
  void close(Caller& caller);
  void advance(int socket);
  void await(Visit& visit, Caller::Needs needs);
  void resume_waiting();
  void expire(Time now);

  int listener_;
  Descriptor poller_, wakeup_;
  SharedState& shared_;
  PreStop& prestop_;
  Routes routes_;
  std::function<void()> ask_app_;
  std::atomic<uint64_t>& accepted_;
  std::unordered_map<int, Visit> visits_;  // by socket
  Departures departures_;
  uint64_t activity_ = 0;
  Time first_deadline_ = Time::max();  // no visit has an earlier one
  std::vector<Descriptor> spares_;     // closed one by one when descriptors run out
};

}  // namespace stillalive
