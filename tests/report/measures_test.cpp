#include <catch2/catch.hpp>

#include "report/restarts.hpp"
#include "report/utilization.hpp"

namespace stillalive {
namespace {

TEST_CASE("utilization is the share of the last minute that slow canaries stand for") {
  Utilization utilization;
  Time now = Time() + 1h;
  CHECK_FALSE(utilization.share(0s, now));
  for (int i = 0; i < 120; ++i) utilization.add(i % 4 == 0 ? 3ms : 2ms, now += 1s);
  CHECK(utilization.share(0s, now) == 0.25);
  CHECK(utilization.share(1min, now + 1min) == 1);

  SECTION("and is absent once clients have waited although the canary did not") {
    utilization.compare(5s, 1ms, now);
    CHECK_FALSE(utilization.share(0s, now));
    utilization.compare(5s, 4s, now);
    CHECK(utilization.share(0s, now) == 0.25);
  }
}

TEST_CASE("a restart counts once, under the state that the last run was in before it went") {
  Restarts restarts;
  Time now = Time() + 1h;
  const auto note = [&](State state, bool listening, bool is_new_run = false) {
    return restarts.note({.state = state, .grounds = {.listening = listening}, .is_new_run = is_new_run},
                         now += 1s);
  };
  CHECK_FALSE(note(State::starting, false));
  CHECK_FALSE(note(State::starting, true, true));
  CHECK_FALSE(note(State::busy, true));
  CHECK_FALSE(note(State::failing, true));
  CHECK_FALSE(note(State::starting, false, true));
  CHECK(note(State::starting, true, true) == State::busy);
  CHECK_FALSE(note(State::healthy, true));
}

}  // namespace
}  // namespace stillalive
