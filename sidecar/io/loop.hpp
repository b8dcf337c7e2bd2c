#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace boost::asio {
class io_context;
}

namespace stillalive {

// The watching thread's event loop, for code that needs no more of Asio than this.
class Loop {
 public:
  Loop();
  ~Loop();

  boost::asio::io_context& context();
  void run();
  void stop();

  // From any thread.
  void post(std::function<void()> work);

  // Replaces the alarm that was set before.
  void set_alarm(Time time, std::function<void()> ring);

  // The signal must be blocked in every thread.
  void on_signal(int signal, std::function<void()> handle);

  // Runs `work`, which may block for ever, on a thread of its own, and then `done` on the loop. Returns false
  // if the thread cannot be started.
  bool in_background(std::function<void()> work, std::function<void()> done);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stillalive
