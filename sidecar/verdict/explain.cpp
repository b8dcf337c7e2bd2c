#include "verdict/explain.hpp"

#include "base/format.hpp"
#include "verdict/clocks.hpp"

namespace stillalive {
namespace {

std::string describe(const Countdown& clock, const Grounds& grounds) {
  return fmt::format(
      fmt::runtime(rule_of(clock.reason).phrase), fmt::arg("elapsed", stillalive::describe(clock.elapsed)),
      fmt::arg("limit", write_duration(std::chrono::floor<std::chrono::milliseconds>(clock.limit))),
      fmt::arg("though", grounds.sign_of_life.empty() ? "" : ", though " + grounds.sign_of_life),
      fmt::arg("listener", grounds.listening ? "listening but no progress" : "no listener"));
}

std::string describe_lateness(std::optional<Duration> late, Duration budget) {
  if (!late) return "no health request answered yet";
  if (*late < budget)
    return fmt::format("health request late, at the end of its {} budget", write_duration(budget));
  return fmt::format("health request {} late (budget {})", stillalive::describe(*late),
                     write_duration(budget));
}

}  // namespace

std::string describe(const Answer& answer) {
  if (!answer.is_from_app()) return answer.text;
  return fmt::format("{} in {}", answer.text, describe(answer.took));
}

std::string describe_unanswered(const Grounds& grounds) {
  return fmt::format("clients have gone unanswered for {}{}{}", describe(grounds.unanswered_for),
                     grounds.blame.empty() ? "" : ", and ", grounds.blame);
}

std::string explain(const Verdict& verdict, const Limits& limits) {
  const Grounds& grounds = verdict.grounds;
  const std::string budget = write_duration(limits.budget);
  const std::string late = describe_lateness(grounds.late, limits.budget);
  const std::string clock = verdict.countdown ? describe(*verdict.countdown, grounds) : "";
  // app.url may be well while the liveness route is not.
  const bool names_route = limits.ladder() && limits.has_liveness_url && grounds.liveness_fails;
  const std::string route =
      !names_route ? ""
                   : fmt::format("; liveness.url is not passing (last answer: {})",
                                 grounds.liveness_answer.empty() ? "none" : grounds.liveness_answer);
  const std::string but_clock = clock.empty() ? "" : route + "; " + clock;
  const std::string answer =
      grounds.last_answer.empty() ? "as before the worker was replaced" : grounds.last_answer;
  const std::string spared = grounds.is_vetoed ? fmt::format("not restarting before give_up_after ({})",
                                                             write_duration(*limits.give_up_after))
                                               : "not restarting";
  switch (verdict.state) {
    case State::starting:
      return fmt::format(
          "{}{}{}; {}", grounds.listening ? "a new listener with no progress yet" : "no listener at app.url",
          grounds.blame.empty() ? "" : ", and ", grounds.blame,
          verdict.booting ? fmt::format("allowing {} (start_within)", write_duration(limits.start_within))
          : clock.empty() ? "its liveness route passes"
                          : clock);
    case State::healthy:
      return fmt::format(
          "health request passed: {} (budget {}){}", answer, budget,
          clock.empty() && grounds.unanswered_for > 0s ? "; but " + describe_unanswered(grounds) : but_clock);
    case State::failing:
      return fmt::format("health request failed: {}{}{}{}", answer, grounds.blame.empty() ? "" : ", and ",
                         grounds.blame, clock.empty() ? "; it answers, so not restarting" : but_clock);
    case State::busy:
      if (!grounds.late && limits.max_lag && grounds.lag > limits.max_lag) {
        return fmt::format("loop lag {} (max_lag {}); not restarting", describe(grounds.lag),
                           write_duration(*limits.max_lag));
      }
      return fmt::format("{}, but {}; {}", late,
                         grounds.progress.empty() ? "it made progress" : grounds.progress, spared);
    case State::waiting: return fmt::format("{}, but {}; {}", late, grounds.blame, spared);
    case State::stalled:
      if (limits.ladder() && !grounds.liveness_fails)
        return late + ", but its liveness route passes; not restarting";
      return fmt::format("{}{}{}", late, but_clock,
                         grounds.sockets_visible ? "" : "; no socket evidence, so only stuck_after applies");
    case State::dead:
      return fmt::format("{}: {}{}{}{}", name(*verdict.reason), clock,
                         verdict.reason == Reason::given_up && !grounds.blame.empty() ? ", though " : "",
                         verdict.reason == Reason::given_up ? grounds.blame : "", route);
    case State::unknown: return fmt::format("the sidecar cannot ask the app: {}; not restarting", answer);
  }
  return {};
}

}  // namespace stillalive
