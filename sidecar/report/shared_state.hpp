#pragma once

#include <functional>
#include <mutex>
#include <utility>

#include "report/report.hpp"

namespace stillalive {

// What the serving thread has done since the watching thread last asked.
struct ProbeNews {
  Time liveness_at;  // of the latest probe
  std::optional<LivenessProbe::Result> liveness_result;
  Time readiness_redirected_at;
  bool redirects_are_followed = false;
  std::vector<Redirect> redirects;
};

// All that the two threads share. The lock is held only to copy a few words.
class SharedState {
 public:
  // `wake` makes the watching thread take a step.
  explicit SharedState(std::function<void()> wake) : wake_(std::move(wake)) {}

  void publish(std::shared_ptr<const Report> report) {
    const std::lock_guard lock(mutex_);
    report_.swap(report);
  }
  std::shared_ptr<const Report> latest() const {
    const std::lock_guard lock(mutex_);
    return report_;
  }

  void add_news(const auto& write) {
    const std::lock_guard lock(mutex_);
    write(news_);
  }
  ProbeNews take_news() {
    const std::lock_guard lock(mutex_);
    ProbeNews news = news_;
    news_.liveness_result.reset();
    news_.redirects.clear();
    return news;
  }
  void wake() const { wake_(); }

 private:
  std::function<void()> wake_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Report> report_;
  ProbeNews news_;
};

}  // namespace stillalive
