#pragma once

#include "client/call.hpp"

namespace stillalive {

// Repeats a request, one at a time.
class Poller {
 public:
  Poller(Network& network, std::function<void(const Answer&)> on_answer)
      : network_(network), on_answer_(std::move(on_answer)) {}

  bool is_waiting() const { return call_.has_value(); }
  Time began() const { return began_; }
  // When the next is due; never, while one is under way.
  Time due(Duration interval) const { return call_ ? Time::max() : ended_ + interval; }

  void start(Request request, Time now) {
    began_ = now;
    const auto done = [this](Outcome outcome) {
      call_.reset();
      kept_ = std::move(outcome.kept);
      ended_ = Clock::now();
      on_answer_(outcome.answer);
    };
    call_.emplace(network_, std::move(request), done, std::move(kept_));
  }

  void stop() {
    call_.reset();
    kept_.reset();
    ended_ = {};
  }

 private:
  Network& network_;
  std::function<void(const Answer&)> on_answer_;
  std::optional<Call> call_;
  std::shared_ptr<Connection> kept_;
  Time began_, ended_;
};

}  // namespace stillalive
