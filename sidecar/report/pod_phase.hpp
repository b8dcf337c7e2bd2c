#pragma once

#include "verdict/verdict.hpp"

namespace stillalive {

// Which of the pod's probes reach the sidecar.
struct Probing {
  bool liveness = false;  // or, where it has no such probe, whatever shows that the app's container runs
  bool readiness = false;
  bool redirects = false;  // the kubelet is redirected to the app, or will be once the app fails
};

// Finds the cases in which an unready pod should raise no alert.
class PodPhase {
 public:
  void note(const Verdict& verdict, const Probing& probing, const Limits& limits, Time now) {
    const Facts& facts = verdict.facts;
    if (verdict.is_new_run) run_has_passed_ = false;
    if (facts.health_answer == Answer::Kind::pass) {
      run_has_passed_ = true;
      passed_at_ = now;
      first_probed_.reset();
    }
    if (probing.liveness && !run_has_passed_) first_probed_ = first_probed_.value_or(now);
    if (facts.health_answer) is_dropped_ = facts.health_answer == Answer::Kind::dropped;
    is_in_transition_ = in_transition(probing, limits, now);
    refuses_sidecar_ = !passed_at_ && seems_refused(verdict, probing, now);
  }

  // The pod is starting or being deleted.
  bool is_in_transition() const { return is_in_transition_; }
  // app.url has never passed for the sidecar, but seems to for the kubelet.
  bool refuses_sidecar() const { return refuses_sidecar_; }

 private:
  static constexpr Duration longest_absence = 15min;  // longer than a crash loop's back-off
  static constexpr Duration service_memory = 10min;

  bool in_transition(const Probing& probing, const Limits& limits, Time now) const {
    if (probing.liveness) return !run_has_passed_ && now - *first_probed_ < limits.start_within;
    // The kubelet probes readiness alone during the liveness probe's delay, and once the pod is deleted.
    const auto since = passed_at_ ? passed_at_ : first_probed_;
    return probing.readiness || !since || now - *since < std::max(longest_absence, limits.start_within);
  }

  bool seems_refused(const Verdict& verdict, const Probing& probing, Time now) const {
    constexpr std::array<std::string_view, 4> refusals{"HTTP 400", "HTTP 401", "HTTP 403", "HTTP 421"};
    const auto answered = [&](std::string_view code) { return verdict.facts.last_answer.starts_with(code); };
    if (answered("HTTP 5") && probing.readiness) return false;
    if (verdict.passes_for_kubelet) return true;
    const bool serves_clients = verdict.facts.served_at > now - service_memory;
    return probing.redirects && (is_dropped_ || std::ranges::any_of(refusals, answered) || serves_clients);
  }

  std::optional<Time> passed_at_;
  std::optional<Time> first_probed_;  // since the last pass
  bool run_has_passed_ = false, is_dropped_ = false;
  bool is_in_transition_ = true, refuses_sidecar_ = false;
};

}  // namespace stillalive
