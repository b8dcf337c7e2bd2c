#include "readiness/readiness.hpp"

#include "../verdict/scene.hpp"

namespace stillalive {
namespace {

struct Replica {
  Limits limits = default_limits();
  Readiness readiness{1};

  bool ready(State state, DatabaseHealth database, bool confirmed = true) {
    Verdict verdict{.state = state};
    verdict.grounds.database_outage = database == DatabaseHealth::down && confirmed;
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
  CHECK(ready(State::healthy, DatabaseHealth::denying));
}

TEST_CASE_METHOD(Replica, "on the ladder, dead alone drains nobody") {
  const Verdict verdict{.state = State::dead, .living_state = State::healthy};
  CHECK_FALSE(readiness.decide(verdict, {}, std::nullopt, limits, Time()).ready);
  limits.give_up_after = 10min;
  CHECK(readiness.decide(verdict, {}, std::nullopt, limits, Time()).ready);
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

TEST_CASE_METHOD(Replica,
                 "with max_wait, the wait drains at once, and the route at the author's thresholds") {
  limits.max_wait = 2s;
  limits.failure_threshold = 3;
  limits.success_threshold = 2;
  const auto after = [&](State state, std::optional<Answer::Kind> answer, Duration wait = 0s) {
    const Verdict verdict{.state = state, .grounds = {.request_wait = wait, .health_answer = answer}};
    return readiness.decide(verdict, {}, std::nullopt, limits, Time()).ready;
  };
  CHECK_FALSE(after(State::healthy, Answer::Kind::pass));
  CHECK_FALSE(after(State::healthy, std::nullopt));
  CHECK(after(State::healthy, Answer::Kind::pass));
  CHECK(after(State::busy, std::nullopt, 2s));
  CHECK_FALSE(after(State::healthy, std::nullopt, 2001ms));
  CHECK(after(State::failing, Answer::Kind::fail));
  CHECK(after(State::failing, Answer::Kind::fail));
  CHECK(after(State::failing, std::nullopt));
  CHECK_FALSE(after(State::failing, Answer::Kind::fail));
}

TEST_CASE("a pod that was flooded returns on the beat that all pods share, and another at once") {
  const auto returns_at = [](Duration worst_wait, Duration now) {
    Shedding shedding;
    CHECK(shedding.drains(worst_wait, 2s, now));
    while (shedding.drains(0s, 2s, now += 1s)) {
    }
    return now;
  };
  CHECK(returns_at(16s, 801s) == 802s);
  CHECK(returns_at(16001ms, 801s) == 808s);
  CHECK(returns_at(1min, 805s) == 808s);
}

}  // namespace
}  // namespace stillalive
