#include "verdict/explain.hpp"

#include "base/format.hpp"

namespace stillalive {
namespace {

std::string count_of(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const Countdown& clock, const Evidence& evidence) {
  const auto elapsed = stillalive::describe(clock.elapsed);
  const auto limit = write_duration(std::chrono::floor<std::chrono::milliseconds>(clock.limit));
  switch (clock.reason) {
    case Reason::hung:
      return fmt::format("no progress and no sign of life for {} (hung_after {})", elapsed, limit);
    case Reason::stuck:
      return fmt::format("no progress for {} (stuck_after {}){}{}", elapsed, limit,
                         evidence.sign_of_life.empty() ? "" : ", though ", evidence.sign_of_life);
    case Reason::gone:
      return fmt::format("{} for {} (start_within {})",
                         evidence.listening ? "listening but no progress" : "no listener", elapsed, limit);
    case Reason::self_reported:
      return fmt::format("liveness.url has failed for {} (limit {})", elapsed, limit);
    case Reason::never_recovered:
      return fmt::format("unready for {} while the database is up (unready_after with jitter {})", elapsed,
                         limit);
    case Reason::slots_leaked:
      return fmt::format("it has counted requests that no connection holds for {} (stuck_after {})", elapsed,
                         limit);
  }
  return {};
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
  if (answer.kind == Answer::Kind::refused || answer.kind == Answer::Kind::unasked) return answer.text;
  return fmt::format("{} in {}", answer.text, describe(answer.took));
}

std::string describe(const Traffic& traffic) {
  const auto what = traffic.answers > 0   ? count_of(traffic.answers, "answer") + " sent"
                    : traffic.cleared > 0 ? count_of(traffic.cleared, "abandoned request") + " cleared"
                                          : count_of(traffic.accepted, "connection") + " accepted";
  const bool one_second = std::chrono::abs(traffic.window - 1s) < 100ms;
  return fmt::format("{} in the last {}", what, one_second ? "second" : describe(traffic.window));
}

std::string explain(const Verdict& verdict, const Limits& limits) {
  const Evidence& evidence = verdict.evidence;
  const std::string budget = write_duration(limits.budget);
  const std::string late = describe_lateness(evidence.late, limits.budget);
  const std::string clock = verdict.countdown ? describe(*verdict.countdown, evidence) : "";
  const std::string but_clock = clock.empty() ? "" : "; " + clock;
  const std::string answer =
      evidence.last_answer.empty() ? "as before the worker was replaced" : evidence.last_answer;
  switch (verdict.state) {
    case State::starting:
      return fmt::format(
          "{}{}{}; allowing {} (start_within)",
          evidence.listening ? "a new listener with no progress yet" : "no listener at app.url",
          evidence.blame.empty() ? "" : ", and ", evidence.blame, write_duration(limits.start_within));
    case State::healthy:
      return fmt::format("health request passed: {} (budget {}){}", answer, budget, but_clock);
    case State::failing:
      return fmt::format("health request failed: {}{}{}{}", answer, evidence.blame.empty() ? "" : ", and ",
                         evidence.blame, clock.empty() ? "; it answers, so not restarting" : but_clock);
    case State::busy:
      if (!evidence.late && limits.max_lag && evidence.lag > limits.max_lag) {
        return fmt::format("loop lag {} (max_lag {}); not restarting", describe(evidence.lag),
                           write_duration(*limits.max_lag));
      }
      return fmt::format("{}, but {}; not restarting", late,
                         evidence.traffic.progress() ? describe(evidence.traffic)
                         : evidence.progress.empty() ? "it made progress"
                                                     : evidence.progress);
    case State::waiting: return fmt::format("{}, but {}; not restarting", late, evidence.blame);
    case State::stalled:
      return fmt::format("{}{}{}", late, but_clock,
                         evidence.sockets_visible ? "" : "; no socket evidence, so only stuck_after applies");
    case State::dead: return fmt::format("{}: {}", name(*verdict.reason), clock);
    case State::unknown: return fmt::format("the sidecar cannot ask the app: {}; not restarting", answer);
  }
  return {};
}

}  // namespace stillalive
