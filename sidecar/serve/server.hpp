#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/file.hpp"
#include "base/url.hpp"
#include "verdict/report.hpp"

namespace stillalive {

// Throws InputError.
Descriptor open_listener(const HostPort& address);

// The serving thread. It answers from the last report, and waits on nothing but its callers.
class Server {
 public:
  // `ask_app` wakes the watching thread for a readiness probe. `turns` goes up whenever the listener is
  // attended to, for the keeper to see.
  Server(int listener, Noticeboard& board, std::function<void()> ask_app, std::atomic<uint64_t>& turns);
  ~Server();

  void run();
  // From any thread: a report has settled the readiness probes that were waiting.
  void notify();

 private:
  class Desk;
  std::unique_ptr<Desk> desk_;
};

}  // namespace stillalive
