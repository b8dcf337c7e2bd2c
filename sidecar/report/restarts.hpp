#pragma once

#include <utility>

#include "verdict/verdict.hpp"

namespace stillalive {

// Notices a new run of the app, and tells what state the last one was in.
class Restarts {
 public:
  std::optional<State> note(const Verdict& verdict, Time now) {
    if (verdict.is_new_run && was_listening_) ended_in_ = settled_;
    if (verdict.is_new_run || verdict.state != state_) since_ = now;
    if (verdict.is_new_run) settled_ = State::starting;
    state_ = verdict.state;
    // An app that is shutting down drops a request or two. That is not the state that it was killed in.
    if (state_ != State::failing || now - since_ >= 2s) settled_ = state_;
    was_listening_ = verdict.facts.listening;
    return was_listening_ ? std::exchange(ended_in_, std::nullopt) : std::nullopt;
  }

 private:
  State state_{}, settled_{};
  Time since_;
  std::optional<State> ended_in_;
  bool was_listening_ = false;
};

// Counts each death once. A route that has never passed for the sidecar may still pass for the kubelet, so
// such a death counts only when the kubelet has confirmed it by a restart.
class Deaths {
 public:
  // A death that the last worker counted is not counted again.
  explicit Deaths(std::optional<Reason> inherited) : counted_(inherited) {}

  std::optional<Reason> note(const Verdict& verdict, bool redirects) {
    const auto unconfirmed = std::exchange(unconfirmed_, std::nullopt);
    if (unconfirmed && verdict.is_new_run) return counted_ = unconfirmed;
    if (verdict.reason == counted_) return std::nullopt;
    if (verdict.reason && redirects && verdict.action == LivenessAction::redirect &&
        !verdict.facts.liveness_has_passed) {
      unconfirmed_ = verdict.reason;
      return std::nullopt;
    }
    return counted_ = verdict.reason;
  }

 private:
  std::optional<Reason> counted_, unconfirmed_;
};

}  // namespace stillalive
