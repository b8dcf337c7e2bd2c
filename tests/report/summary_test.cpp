#include "report/summary.hpp"

#include <catch2/catch.hpp>

namespace stillalive {
namespace {

using Catch::Contains;
using Catch::EndsWith;

// Takes a verdict through what the watcher does with it.
struct Scene {
  Report report{.limits = {.hung_after = 30s, .start_within = 5min, .give_up_after = 10min}};
  Assessment& assessment = report.assessment;
  Verdict& verdict = assessment.verdict;
  Probing probing{.liveness = true, .readiness = true};
  Time now = Time() + 1h;

  void enter(State state, std::optional<Answer::Kind> answer = std::nullopt) {
    verdict.state = verdict.living_state = state;
    verdict.facts.health_answer = answer;
    report.readiness.ready = state == State::healthy;
  }
  std::string after(Duration span) {
    for (const Time end = now + span;; now += 1s) {
      assessment.at = now;
      assessment.phase.note(verdict, probing, report.limits, now);
      assessment.elapsed.note(verdict, condition_of(assessment, report.readiness), report.readiness.ready,
                              now);
      if (now >= end) return summarize(report, now).line();
    }
  }
  void be_well() {
    enter(State::healthy, Answer::Kind::pass);
    REQUIRE(after(1min) == "healthy for 1 min");
  }
};

TEST_CASE_METHOD(Scene, "the first line opens with what a healthy state would hide") {
  be_well();
  verdict.facts.measured.request_wait = 3s;
  CHECK(after(5s) ==
        "overloaded for 5 s: a new request would wait 3 s; still ready; no restart while its liveness route "
        "passes");
  verdict.facts.measured.unanswered = 2min;
  CHECK_THAT(after(1s), Catch::StartsWith("clients unanswered for 2 min: "));
  assessment.database = {DatabaseHealth::down, "refused"};
  CHECK_THAT(after(9s),
             Catch::StartsWith("database down for 9 s: app.url passes; clients unanswered for 2 min; "
                               "the database check fails: refused"));
}

TEST_CASE_METHOD(Scene, "the first line never announces a restart that will not come") {
  be_well();
  enter(State::stalled);
  verdict.countdown = {Reason::hung, 12s, 30s};
  CHECK_THAT(after(1s), Contains("found dead in 18 s (hung) without any answer to a client"));
  enter(State::busy);
  CHECK_THAT(after(1s), EndsWith("no restart while it keeps answering"));
  enter(State::waiting);
  verdict.countdown->paused = verdict.facts.database_outage = true;
  CHECK_THAT(after(1s), EndsWith("no restart while the database is down"));
  report.limits.can_restart = false;
  CHECK_THAT(after(1s), EndsWith("no restart, since it has no liveness probe"));
  CHECK(summarize(report, now + 1min).line() ==
        "unknown for 1 min: the sidecar has stopped watching; unready; no restart");
}

TEST_CASE_METHOD(Scene, "time goes on while the clocks are paused") {
  be_well();
  enter(State::waiting);
  verdict.facts.liveness_failing_since = now;
  verdict.facts.signals = {{.cause = Cause::lasting_wait}};
  CHECK_THAT(after(5min), Contains("unready for 5 min"));
  CHECK(assessment.elapsed.no_sign_of_life(now) == 5min);
  verdict.facts.signals = {{.cause = Cause::health_answer}};
  after(1min);
  CHECK(assessment.elapsed.no_sign_of_life(now) == 0s);
  CHECK(assessment.elapsed.no_progress(now) == 6min);
  CHECK_FALSE(assessment.elapsed.last_progress);
}

TEST_CASE_METHOD(Scene, "a new pod is starting until start_within after its first probe") {
  enter(State::failing, Answer::Kind::fail);
  probing = {};
  after(1h);
  probing.liveness = true;
  after(5min - 1s);
  CHECK(assessment.phase.is_in_transition());
  after(1s);
  CHECK_FALSE(assessment.phase.is_in_transition());
}

TEST_CASE_METHOD(Scene,
                 "a pod that is being deleted is stopping however long it takes, and a crash loop is not") {
  be_well();
  enter(State::starting);
  probing = {.readiness = GENERATE(true, false)};
  after(14min);
  CHECK(assessment.phase.is_in_transition());
  after(2min);
  CHECK(assessment.phase.is_in_transition() == probing.readiness);
}

TEST_CASE_METHOD(Scene,
                 "a route that never passed refuses only the sidecar if its answer or its clients say so") {
  const auto [answer, serves, refuses] =
      GENERATE(table<std::string, bool, bool>({{"HTTP 403", false, true},
                                               {"HTTP 404", false, false},
                                               {"HTTP 404", true, true},
                                               {"HTTP 503", true, false}}));
  enter(State::failing, Answer::Kind::fail);
  verdict.facts.last_answer = answer + " in 1 ms";
  if (serves) verdict.facts.served_at = now;
  CHECK(after(1s).starts_with("failing"));
  probing.redirects = true;
  CHECK(after(1s).starts_with("redirected") == refuses);
  CHECK(assessment.phase.refuses_sidecar() == refuses);
}

}  // namespace
}  // namespace stillalive
