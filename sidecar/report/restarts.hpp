#pragma once

#include <utility>

#include "verdict/verdict.hpp"

namespace stillalive {

// Notices a new run of the app, and tells what state the last one was in. Pure.
class Restarts {
 public:
  std::optional<State> note(const Verdict& verdict, Time now) {
    if (verdict.is_new_run && was_listening_) ended_in_ = settled_;
    if (verdict.is_new_run || verdict.state != state_) since_ = now;
    if (verdict.is_new_run) settled_ = State::starting;
    state_ = verdict.state;
    // An app on its way out drops a request or two. That is not the state that it was killed in.
    if (state_ != State::failing || now - since_ >= 2s) settled_ = state_;
    was_listening_ = verdict.grounds.listening;
    return was_listening_ ? std::exchange(ended_in_, std::nullopt) : std::nullopt;
  }

 private:
  State state_{}, settled_{};
  Time since_;
  std::optional<State> ended_in_;
  bool was_listening_ = false;
};

}  // namespace stillalive
