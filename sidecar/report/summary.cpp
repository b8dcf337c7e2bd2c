#include "report/summary.hpp"

#include "base/format.hpp"
#include "verdict/clocks.hpp"
#include "verdict/explain.hpp"

namespace stillalive {
namespace {

// The thresholds of the alert StillaliveAppBusy.
constexpr Duration long_wait = 1s;
constexpr double high_utilization = 0.9;

bool database_is_down(const Assessment& assessment) {
  return assessment.database && assessment.database->health == DatabaseHealth::down;
}

std::string describe_load(const Assessment& assessment) {
  const auto wait = assessment.verdict.facts.measured.request_wait;
  if (wait > long_wait) return fmt::format("a new request would wait {}", describe(*wait));
  if (assessment.utilization > high_utilization)
    return fmt::format("loop utilization is {:.0f}%", *assessment.utilization * 100);
  return "";
}

std::string cause_of_state(const Verdict& verdict, const Limits& limits) {
  const Facts& facts = verdict.facts;
  switch (verdict.state) {
    case State::starting: return facts.listening ? "app.url has not answered yet" : "no listener at app.url";
    case State::healthy: return "";
    case State::failing: return "app.url fails: " + facts.last_answer;
    case State::busy:
      return facts.late ? "app.url is late, but " + (facts.progress.empty() ? "it works" : facts.progress)
                        : fmt::format("loop lag is {}", describe(facts.lag));
    case State::waiting: return "app.url is late";
    case State::stalled:
      return facts.sockets_visible ? "app.url is late, and the app waits for no other service"
                                   : "app.url is late";
    case State::dead: return describe(*verdict.countdown, facts);
    case State::unknown: break;
  }
  return explain(verdict, limits);
}

std::string cause_of(const Report& report) {
  const Assessment& assessment = report.assessment;
  const Facts& facts = assessment.verdict.facts;
  switch (assessment.elapsed.condition.trouble) {
    case Trouble::none: return cause_of_state(assessment.verdict, report.limits);
    case Trouble::database_down:
    case Trouble::unanswered: return "app.url passes";
    case Trouble::liveness_failing: return describe_liveness_route(facts);
    case Trouble::overloaded: return describe_load(assessment);
    case Trouble::redirected:
      return fmt::format("the app turns the sidecar away ({}), so the kubelet asks it directly",
                         assessment.phase.refuses_sidecar() ? facts.last_answer : facts.liveness_answer);
  }
  return {};
}

std::string blame_of(const Assessment& assessment) {
  const Facts& facts = assessment.verdict.facts;
  const auto& database = assessment.database;
  if (database_is_down(assessment)) {
    return fmt::format("{}: {}", facts.database_outage ? "the database is down" : "the database check fails",
                       database->message);
  }
  const bool is_denied = database && database->health == DatabaseHealth::denying;
  if (is_denied && assessment.verdict.living_state == State::failing)
    return "the database refuses the login: " + database->message;
  return assessment.elapsed.condition.is_well() ? "" : facts.blame;
}

std::string service_of(const Report& report, Time now) {
  const Assessment& assessment = report.assessment;
  const auto since = assessment.elapsed.unready_since;
  if (assessment.elapsed.condition.trouble == Trouble::redirected) return "";
  if (!since) return assessment.elapsed.condition.is_well() ? "" : "still ready";
  if (report.redirects_readiness) return "never ready for the sidecar, so the kubelet asks the app directly";
  return fmt::format("unready for {}{}{}", describe(now - *since), report.readiness.why.empty() ? "" : ": ",
                     report.readiness.why);
}

// Whether and when an app that is not dead would be restarted.
std::string outlook_of(const Assessment& assessment, const Limits& limits) {
  const Verdict& verdict = assessment.verdict;
  const Facts& facts = verdict.facts;
  const auto& clock = verdict.countdown;
  const std::string bound =
      limits.give_up_after ? fmt::format(" (give_up_after {} at most)", write_duration(*limits.give_up_after))
                           : "";
  // A busy app sets its clocks back all the time, and a countdown would only alarm.
  if (verdict.state == State::busy && (!clock || rule_of(clock->reason).set_back_by.has(Effect::progress)))
    return "no restart while it keeps answering" + (facts.is_vetoed ? bound : "");
  if (clock && !clock->paused) {
    return fmt::format("found dead in {} ({}) without {}",
                       describe(std::max<Duration>(0s, clock->limit - clock->elapsed)), name(clock->reason),
                       rule_of(clock->reason).remedy);
  }
  if (facts.database_outage) return "no restart while the database is down";
  if (std::ranges::count(facts.signals, Cause::queue_moves, &Signal::cause) > 0)
    return "no restart while its queue moves";
  if (assessment.phase.is_in_transition()) return "no restart while it starts or stops";
  if (clock && !facts.blame.empty()) return "no restart while it waits" + bound;
  return facts.liveness_failing_since ? "no restart yet" : "no restart while its liveness route passes";
}

std::string action_of(const Report& report, Time now) {
  const Verdict& verdict = report.assessment.verdict;
  const Condition condition = report.assessment.elapsed.condition;
  if (report.limits.bypass) return "bypass, so the app's own probes decide";
  if (report.steering->holds(now))
    return fmt::format("on hold: no restart for {}", describe(report.steering->held_until - now));
  if (condition.is_well() || verdict.living_state == State::unknown) return "";
  if (!report.limits.can_restart) return "no restart, since it has no liveness probe";
  if (condition.trouble == Trouble::redirected) return "a restart only if the kubelet's own probes fail";
  if (verdict.state != State::dead) return outlook_of(report.assessment, report.limits);
  return report.observe_only ? "enforce mode would restart it"
                             : "the kubelet restarts it once its liveness probe has failed enough times";
}

void append(std::string& text, const std::string& clause) {
  if (!clause.empty()) text += (text.empty() ? "" : "; ") + clause;
}

}  // namespace

Condition condition_of(const Assessment& assessment, const ReadinessDecision& readiness) {
  const Verdict& verdict = assessment.verdict;
  const Facts& facts = verdict.facts;
  const State state = verdict.state;
  // A death that the kubelet is still to confirm is not known to be one.
  const bool is_surely_dead =
      state == State::dead && (verdict.action == LivenessAction::fail || facts.liveness_has_passed);
  if (verdict.passes_for_kubelet || (assessment.phase.refuses_sidecar() && !is_surely_dead))
    return {state, Trouble::redirected};
  if (state != State::healthy) return {state, Trouble::none};
  if (database_is_down(assessment)) return {state, Trouble::database_down};
  if (facts.measured.unanswered > 0s) return {state, Trouble::unanswered};
  if (facts.liveness_failing_since) return {state, Trouble::liveness_failing};
  return {state, readiness.sheds || !describe_load(assessment).empty() ? Trouble::overloaded : Trouble::none};
}

std::string Summary::line() const {
  return fmt::format("{} for {}{}{}", condition, describe(lasted), detail.empty() ? "" : ": ", detail);
}

Summary summarize(const Report& report, Time now) {
  const Assessment& assessment = report.assessment;
  if (report.is_stale(now)) {
    return {std::string(name(State::unknown)), now - assessment.at,
            "the sidecar has stopped watching; unready; no restart"};
  }
  const Verdict& verdict = assessment.verdict;
  const Condition condition = assessment.elapsed.condition;
  const Duration unanswered = verdict.facts.measured.unanswered.value_or(0s);
  Summary summary{std::string(condition.name()), now - assessment.elapsed.condition_since, cause_of(report)};
  if (verdict.reason && condition.trouble == Trouble::none)
    summary.condition += fmt::format(" ({})", name(*verdict.reason));
  if (condition.trouble == Trouble::unanswered) {
    summary.lasted = unanswered;
  } else if (unanswered > 0s && verdict.reason != Reason::unanswered) {
    append(summary.detail, "clients unanswered for " + describe(unanswered));
  }
  for (const auto& clause :
       {blame_of(assessment), assessment.threads, service_of(report, now), action_of(report, now)})
    append(summary.detail, clause);
  if (report.observe_only) append(summary.detail, "observe mode, so the app's own probes decide");
  if (const auto& problems = report.steering->problems; !problems.empty())
    append(summary.detail, "bad annotation " + problems.front());
  return summary;
}

}  // namespace stillalive
