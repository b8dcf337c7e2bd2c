#pragma once

#include <set>
#include <string>

#include "settings/settings.hpp"

namespace stillalive {

// Says whether the app's threads spin or sleep, and on what. It explains a verdict, and never changes one.
class ThreadWatch {
 public:
  // Such as "node: main thread spinning, 5 threads sleeping on a lock". Empty if the app is not visible.
  // It reads /proc only while there is something to explain.
  const std::string& explain(bool is_needed, const Settings& settings, Time now);

 private:
  void look(const Settings& settings);

  std::string text_;
  std::set<int> runnable_;  // the threads that were, at the last look
  Time next_look_;
};

}  // namespace stillalive
