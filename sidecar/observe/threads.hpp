#pragma once

#include <set>
#include <string>

#include "evidence/observation.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Says whether the app's threads spin or sleep, and on what. It explains a verdict, and never changes one.
class ThreadWatch {
 public:
  // Such as "node: main thread spinning, 5 threads sleeping on a lock". Empty if the app is not visible.
  // It reads /proc only while there is something to explain.
  const std::string& explain(bool is_needed, const Settings& settings, Time now);
  // Takes what the app's connections wait for from each sample of the sockets.
  void note(const Observation& seen);
  // The part of that text which says that a Node app's event loop is idle, or nothing.
  const std::string& idle_loop() const { return idle_loop_; }

 private:
  void look(const Settings& settings);

  std::string text_, idle_loop_;
  std::optional<std::string> connections_;  // nothing unless the app is seen to read its requests
  std::set<int> runnable_;                  // the threads that were runnable at the last look
  Time next_look_;
};

}  // namespace stillalive
