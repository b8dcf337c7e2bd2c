#include "verdict/readiness.hpp"

#include "scene.hpp"
#include "verdict/journal.hpp"

namespace stillalive {
namespace {

struct Replica {
  Limits limits = default_limits();
  Readiness readiness{1};

  bool ready(State state, DatabaseHealth database, bool confirmed = true) {
    Verdict verdict{.state = state};
    verdict.evidence.database_outage = database == DatabaseHealth::down && confirmed;
    return readiness.decide(verdict, database, std::nullopt, limits, Time()).ready;
  }
};

TEST_CASE_METHOD(Replica, "by default only a healthy app is ready, whatever the database does") {
  for (size_t i = 0; i < state_names.size(); ++i) {
    const auto state = static_cast<State>(i);
    CHECK(ready(state, DatabaseHealth::down) == (state == State::healthy));
  }
}

TEST_CASE_METHOD(Replica,
                 "the unready policy drains a healthy app in an outage, but not for a refused login") {
  limits.on_database_outage = OutagePolicy::unready;
  CHECK_FALSE(ready(State::healthy, DatabaseHealth::down));
  CHECK(ready(State::healthy, DatabaseHealth::refusing));
}

TEST_CASE_METHOD(Replica, "stay_ready holds only a pod that was ready, in an outage that is confirmed") {
  limits.on_database_outage = OutagePolicy::stay_ready;
  CHECK_FALSE(ready(State::failing, DatabaseHealth::down));
  CHECK(ready(State::healthy, DatabaseHealth::up));
  CHECK_FALSE(ready(State::failing, DatabaseHealth::down, false));
  CHECK(ready(State::failing, DatabaseHealth::down));
  CHECK(ready(State::waiting, DatabaseHealth::down));
  CHECK_FALSE(ready(State::failing, DatabaseHealth::up));
  CHECK_FALSE(ready(State::failing, DatabaseHealth::down));
}

TEST_CASE("the worst lag includes a stall under way, and is forgotten after ten seconds") {
  const Time start = Time() + 1h;
  LagWindow lag;
  lag.begin_sample(start);
  CHECK(lag.worst(start + 700ms) == 700ms);
  lag.end_sample(1s, start + 1s);
  lag.end_sample(2ms, start + 2s);
  CHECK(lag.current(start + 2s) == 2ms);
  CHECK(lag.worst(start + 11s) == 1s);
  CHECK(lag.worst(start + 11001ms) == 2ms);
}

TEST_CASE("the history has a fixed size, and keeps the last death") {
  Journal journal;
  Finding finding{.verdict = {.state = State::dead, .reason = Reason::hung, .message = "why"},
                  .at = Time() + 1h};
  CHECK(journal.note(finding, true));
  CHECK_FALSE(journal.note(finding, true));
  for (int i = 0; i < 1000; ++i) {
    finding.verdict = {.state = i % 2 == 0 ? State::busy : State::healthy};
    finding.at += 1s;
    journal.note(finding, true);
  }
  CHECK(journal.history()->transitions.size() == 50);
  CHECK(journal.history()->timeline.size() == 120);
  CHECK(journal.history()->last_death->verdict.message == "why");
}

}  // namespace
}  // namespace stillalive
