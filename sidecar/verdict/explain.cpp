#include "verdict/explain.hpp"

#include "base/format.hpp"
#include "verdict/clocks.hpp"

namespace stillalive {
namespace {

std::string describe_lateness(std::optional<Duration> late, Duration budget) {
  if (!late) return "no health request answered yet";
  if (*late < budget)
    return fmt::format("health request late, at the end of its {} budget", write_duration(budget));
  return fmt::format("health request {} late (budget {})", stillalive::describe(*late),
                     write_duration(budget));
}

std::string blame_after(const std::string& conjunction, const Facts& facts) {
  return facts.blame.empty() ? "" : conjunction + facts.blame;
}

}  // namespace

std::string describe(const Answer& answer) {
  if (!answer.is_from_app()) return answer.text;
  return fmt::format("{} in {}", answer.text, describe(answer.took));
}

std::string describe(const Countdown& clock, const Facts& facts) {
  // A paused clock's reading is less than the time that has passed, so it is not shown.
  if (clock.paused) return fmt::format("the {} clock is paused", name(clock.reason));
  return fmt::format(
      fmt::runtime(rule_of(clock.reason).phrase), fmt::arg("elapsed", describe(clock.elapsed)),
      fmt::arg("limit", write_duration(std::chrono::floor<std::chrono::milliseconds>(clock.limit))),
      fmt::arg("though", facts.sign_of_life.empty() ? "" : ", though " + facts.sign_of_life),
      fmt::arg("listener", facts.listening ? "listening but no progress" : "no listener"));
}

std::string describe_liveness_route(const Facts& facts) {
  return fmt::format("liveness.url is not passing (last answer: {})",
                     facts.liveness_answer.empty() ? "none" : facts.liveness_answer);
}

std::string describe_unanswered(const Facts& facts) {
  return fmt::format("clients have gone unanswered for {}{}",
                     describe(facts.measured.unanswered.value_or(0s)), blame_after(", and ", facts));
}

std::string explain(const Verdict& verdict, const Limits& limits) {
  const Facts& facts = verdict.facts;
  const std::string budget = write_duration(limits.budget);
  const std::string late = describe_lateness(facts.late, limits.budget);
  const std::string clock = verdict.countdown ? describe(*verdict.countdown, facts) : "";
  // app.url may be well while the liveness route is not.
  const bool names_route = limits.has_liveness_url && facts.liveness_failing_since;
  const std::string route = names_route ? "; " + describe_liveness_route(facts) : "";
  const std::string but_clock = clock.empty() ? "" : route + "; " + clock;
  const std::string answer =
      facts.last_answer.empty() ? "as before the worker was replaced" : facts.last_answer;
  const std::string spared = limits.bypass     ? "no veto in a bypass"
                             : facts.is_vetoed ? fmt::format("not restarting before give_up_after ({})",
                                                             write_duration(*limits.give_up_after))
                                               : "not restarting";
  switch (verdict.state) {
    case State::starting:
      return fmt::format(
          "{}{}; {}",
          facts.listening ? "a new listener that has not answered app.url yet" : "no listener at app.url",
          blame_after(", and ", facts),
          !limits.can_restart ? "it has no liveness probe, so not restarting"
          : !facts.liveness_has_passed
              ? fmt::format("allowing {} (start_within)", write_duration(limits.start_within))
          : clock.empty() ? "its liveness route passes"
                          : clock);
    case State::healthy:
      return fmt::format("health request passed: {} (budget {}){}", answer, budget,
                         clock.empty() && facts.measured.unanswered > 0s
                             ? "; but " + describe_unanswered(facts)
                             : but_clock);
    case State::failing:
      return fmt::format("health request failed: {}{}{}", answer, blame_after(", and ", facts),
                         clock.empty() && !limits.bypass ? "; it answers, so not restarting" : but_clock);
    case State::busy:
      if (!facts.late && limits.max_lag && facts.lag > limits.max_lag) {
        return fmt::format("loop lag {} (max_lag {}); not restarting", describe(facts.lag),
                           write_duration(*limits.max_lag));
      }
      return fmt::format("{}, but {}; {}", late, facts.progress.empty() ? "it made progress" : facts.progress,
                         spared);
    case State::waiting: return fmt::format("{}, but {}; {}", late, facts.blame, spared);
    case State::stalled:
      if (!limits.can_restart) return late + "; it has no liveness probe, so not restarting";
      if (!facts.liveness_failing_since) return late + ", but its liveness route passes; not restarting";
      return fmt::format("{}{}{}", late, but_clock,
                         facts.sockets_visible ? "" : "; no socket evidence, so only stuck_after applies");
    case State::dead:
      return fmt::format("{}: {}{}{}", name(*verdict.reason), clock,
                         verdict.reason == Reason::given_up ? blame_after(", though ", facts) : "", route);
    case State::unknown:
      if (verdict.passes_for_kubelet) {
        return fmt::format(
            "the liveness route passes for the kubelet, but not for the sidecar ({}); probes are redirected "
            "to the app, so the kubelet alone decides",
            facts.liveness_answer.empty() ? "no answer" : facts.liveness_answer);
      }
      return fmt::format("the sidecar cannot ask the app: {}; not restarting", answer);
  }
  return {};
}

}  // namespace stillalive
