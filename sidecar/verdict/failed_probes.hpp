#pragma once

#include "evidence/observation.hpp"
#include "verdict/limits.hpp"

namespace stillalive {

// The liveness probes that the sidecar has failed or redirected in a row. The sidecar never learns what the
// kubelet did, so it infers that from how long these went on, compared with the injected window.
class FailedProbes {
 public:
  void note(const LivenessProbe& probe, const Limits& limits, Time now) {
    using enum LivenessProbe::Result;
    if (probe.result == passed || (probe.result == failed && passed_when_redirected(limits))) first_.reset();
    last_ = now - probe.age;
    if (probe.result != passed) first_ = first_.value_or(last_);
    was_redirected_ = probe.result == redirected;
  }

  // They have lasted for the injected window, so a new listener now means a restart by the kubelet.
  bool fill_window(const Limits& limits) const {
    // Unless inject wrote the setting, it may be shorter than the kubelet's real window. Every new listener
    // of a supervisor would then be mistaken for a restart, so each assumed restart doubles the window.
    const Duration window = limits.injected_window * (limits.has_kubelet ? 1 : 1 << std::min(restarts_, 10));
    return span() >= window - std::min<Duration>(1s, window / 50);
  }
  // They went on past the window. So the kubelet has restarted the app already, or saw a redirect pass.
  bool outlast_window(const Limits& limits) const { return span() >= limits.injected_window * 21 / 20 + 1s; }
  bool passed_when_redirected(const Limits& limits) const {
    return was_redirected_ && outlast_window(limits);
  }

  void note_restart() { first_.reset(), ++restarts_; }
  void note_pass() { restarts_ = 0; }

 private:
  Duration span() const { return first_ ? last_ - *first_ : 0s; }

  std::optional<Time> first_;
  Time last_;
  bool was_redirected_ = false;
  int restarts_ = 0;  // since the liveness route last passed
};

}  // namespace stillalive
