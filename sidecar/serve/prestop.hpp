#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "report/report.hpp"

namespace stillalive {

// Answers the app's preStop hook by taking the app's stacks. That may kill the app, and the port has no
// authentication, so the hook counts only if it comes from the kubelet, and /livez has just told the kubelet
// that the app is dead. The first address that ever asked /livez is taken for the kubelet's.
class PreStop {
 public:
  static constexpr Duration longest_wait = 4500ms, time_for_stacks = 4s;

  explicit PreStop(std::function<void()> take_stacks) : take_stacks_(std::move(take_stacks)) {}

  // On the serving thread. `call` returns what to tell the caller.
  void note_livez(int socket, bool passed);
  std::string_view call(int socket, bool is_live);

  // The watching thread sets is_on, and clears is_taking once the stacks are taken.
  std::atomic<bool> is_on = false, is_taking = false;

 private:
  std::function<void()> take_stacks_;
  std::string kubelet_;
  bool kubelet_saw_death_ = false, has_warned_ = false;
};

}  // namespace stillalive
