#include "observe/plan.hpp"

#include <catch2/catch.hpp>

#include "observe/acceptance.hpp"
#include "settings/load.hpp"

namespace stillalive {
namespace {

struct Planner {
  Settings settings = load_settings({.flags = {{"--app.url", {"http://127.0.0.1:3000/"}},
                                               {"--app.interval", {"1m"}},
                                               {"--liveness.give-up-after", {"10m"}},
                                               {"--liveness.timeout", {"5s"}}}});
  Time now = Time() + 100h;
  Logbook log{.is_first_step = false};
  Verdict verdict{.state = State::healthy, .troubled = false};

  Plan plan(Wishes wishes = {}) const { return plan_requests(log, verdict, wishes, settings, now); }
};

TEST_CASE_METHOD(Planner, "on the ladder a late route is asked no more often than a prompt one") {
  verdict.grounds.late = 10s;
  log.health = {.last_asked = now - 1min + 1ms, .last_kind = Answer::Kind::pass};
  if (GENERATE(false, true)) log.health.open = {log.health.last_asked};
  CHECK_FALSE(plan().health.now);
  CHECK(plan({.probe_is_waiting = true}).health.now);
  now += 1ms;
  CHECK(plan().health.now);
}

TEST_CASE_METHOD(Planner, "no request is given up within the author's timeout, and the oldest never") {
  log.health = {.open = {now - 1h, now - 4s, now - 2s}, .last_asked = now - 2s};
  CHECK_FALSE(plan({.probe_is_waiting = true}).health.now);
  now += 1s;
  CHECK(plan({.probe_is_waiting = true}).health.in_place_of == 1U);
  log.health.youngest_is_queued = true;
  CHECK_FALSE(plan({.probe_is_waiting = true}).health.now);
}

TEST_CASE_METHOD(Planner, "with peers, quick errors beside a lost request do not make a tight loop") {
  settings.limits.has_peers = true;
  log.health = {.open = {now - 1min}, .last_asked = now - 1ms, .last_kind = Answer::Kind::fail};
  CHECK_FALSE(plan().health.now);
  now += 1s;
  CHECK(plan().health.now);
}

TEST_CASE_METHOD(Planner, "a new run that inherits a death is asked every five seconds") {
  log.health = {.last_asked = now - 5s, .last_kind = Answer::Kind::fail};
  verdict.state = State::dead;
  verdict.booting = GENERATE(false, true);
  CHECK(plan().health.now == verdict.booting);
}

TEST_CASE_METHOD(Planner, "no canary goes to a tcp:// port unless lag is measured") {
  settings.lag_interval.reset();
  verdict.grounds.liveness_fails = true;
  CHECK(plan().canary_interval == 1s);
  settings.app_url->scheme = Scheme::tcp;
  CHECK_FALSE(plan().canary_interval);
}

TEST_CASE_METHOD(Planner,
                 "closes are listened for only in trouble, and in a day of it for a fifth of the time") {
  CHECK_FALSE(plan_looks(log, verdict, settings, now).closes);
  verdict.troubled = true;
  log.sampling_since = now;
  CHECK(plan_looks(log, verdict, settings, now).closes);
  verdict.at_stake = GENERATE(false, true);
  int minutes = 0;
  for (int minute = 0; minute < 1440; ++minute)
    minutes += plan_looks(log, verdict, settings, now + minute * 1min).closes ? 1 : 0;
  CHECK(minutes == (verdict.at_stake ? 1440 : 288));
}

TEST_CASE("a connection passes once it has left the accept queue, and is late only for certain") {
  const Time start = Time() + 1h;
  Acceptance acceptance;
  acceptance.add({start, 40000});
  acceptance.add({start + 10s, 40001});
  CHECK_FALSE(acceptance.check({40000, 40001}, start + 11s));
  CHECK(acceptance.waited() == 11s);
  CHECK(acceptance.check({40001}, start + 12s).value().took == 11s);
  CHECK(acceptance.check({}, start + 13s).value().took == 2s);
  CHECK_FALSE(acceptance.oldest());
}

}  // namespace
}  // namespace stillalive
