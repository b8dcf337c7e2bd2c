#include "readiness/draining.hpp"

#include <catch2/catch.hpp>

namespace stillalive {
namespace {

constexpr Load healthy{.healthy = true, .was_ready = true};
constexpr Load busy{.busy = true, .was_ready = true};
constexpr Load stalled{.was_ready = true};

constexpr PeerReport idle_peer{.healthy = true, .ready = true};
constexpr PeerReport busy_peer{.ready = true};

PeerPoll peers(std::vector<PeerReport> reports, int silent = 0) {
  const int asked = static_cast<int>(reports.size()) + silent;
  return {.resolved = true, .asked = asked, .reports = std::move(reports)};
}

PeerPoll room() { return peers({idle_peer}); }
PeerPoll full() { return peers({busy_peer}); }

// A pod that has been healthy, on simulated time.
struct Pod {
  explicit Pod(uint64_t seed = 1) : draining(seed) { draining.decide(healthy, {}, now); }

  DrainDecision after(Duration span, const Load& load, const std::optional<PeerPoll>& poll) {
    auto decision = draining.decide(load, poll, now);
    for (const Time end = now + span; now < end;) {
      now = std::min(now + 500ms, end);
      decision = draining.decide(load, poll, now);
    }
    return decision;
  }

  // How long until the answer is `ready`, up to ten minutes.
  Duration until(bool ready, const Load& load, const PeerPoll& poll) {
    const Time start = now;
    while (draining.decide(load, poll, now).ready != ready && now - start < 10min) now += 100ms;
    return now - start;
  }

  Duration rest_after_a_flood() {
    after(10s, busy, room());
    return until(true, healthy, room());
  }

  Draining draining;
  Time now;
};

TEST_CASE("a healthy pod is ready and has no use for its peers") {
  Pod pod;
  const auto decision = pod.after(1min, healthy, {});
  CHECK(decision.ready);
  CHECK(decision.why.empty());
  CHECK_FALSE(pod.draining.wants_peers());
}

TEST_CASE("a busy pod drains once its peers' room has lasted, and not a millisecond before") {
  Pod pod;
  CHECK(pod.after(1499ms, busy, room()).ready);
  CHECK(pod.after(1ms, busy, room()).why == "draining: the peers have room");
  CHECK_FALSE(pod.after(1min, busy, room()).ready);
}

TEST_CASE("room means that half of the peers asked are healthy and ready") {
  const auto drains = [](const PeerPoll& poll) { return !Pod().after(10s, busy, poll).ready; };
  CHECK(drains(peers({idle_peer, idle_peer, busy_peer, busy_peer})));
  CHECK_FALSE(drains(peers({idle_peer, busy_peer, busy_peer})));
  CHECK_FALSE(drains(peers({idle_peer}, /*silent=*/2)));
  CHECK_FALSE(drains(peers({{.healthy = true, .ready = false}})));
}

TEST_CASE("a pod that is neither healthy nor busy leaves, whatever its peers say") {
  for (const auto& poll : {room(), full(), peers({}), PeerPoll{}}) {
    CHECK_FALSE(Pod().after(0s, stalled, poll).ready);
  }
}

TEST_CASE("a pod that has never been ready does not become ready by being busy") {
  for (const auto& poll : {full(), peers({})}) CHECK_FALSE(Pod().after(1min, {.busy = true}, poll).ready);
}

TEST_CASE("until the first poll ends, a busy pod keeps the readiness that it had") {
  Pod pod;
  CHECK(pod.after(1s, busy, {}).ready);
  pod.after(1s, stalled, {});
  CHECK_FALSE(pod.after(1s, busy, {}).ready);
  CHECK(pod.after(0s, busy, full()).ready);
}

TEST_CASE("with no word from DNS or from peers, a busy pod drains plainly and says so") {
  const auto [poll, why] = GENERATE(std::pair(PeerPoll{}, "plain draining: the peers' name does not resolve"),
                                    std::pair(peers({}, 3), "plain draining: no peer answers"));
  Pod pod;
  const auto decision = pod.after(20s, busy, poll);
  CHECK_FALSE(decision.ready);
  CHECK(decision.why == why);
  CHECK(pod.after(0s, healthy, poll).ready);
}

TEST_CASE("a lost poll changes nothing, but three seconds of silence do") {
  Pod pod;
  pod.after(10s, busy, full());
  CHECK(pod.after(2999ms, busy, peers({}, 1)).why == "staying ready: the peers have no room");
  CHECK_FALSE(pod.after(1ms, busy, peers({}, 1)).ready);
}

TEST_CASE("a single replica stays ready while busy") { CHECK(Pod().after(1min, busy, peers({})).ready); }

TEST_CASE("a drained pod ignores one poll without room, but returns when the room is gone") {
  Pod pod;
  pod.after(5s, busy, room());
  CHECK_FALSE(pod.after(1s, busy, full()).ready);
  pod.after(1s, busy, room());
  CHECK_FALSE(pod.after(1499ms, busy, full()).ready);
  CHECK(pod.after(1ms, busy, full()).ready);
}

TEST_CASE("a drained or resting pod returns at once when no peer is ready") {
  Pod pod;
  pod.after(10s, busy, room());
  const auto load = GENERATE(as<Load>(), busy, healthy);
  REQUIRE_FALSE(pod.after(1s, load, room()).ready);
  REQUIRE(pod.draining.wants_peers());
  CHECK(pod.after(0s, load, peers({{.ready = false}})).ready);
}

TEST_CASE("room that vanished when the pod drained is believed later each time") {
  Pod pod;
  pod.until(false, busy, room());
  for (const Duration least : {10s, 20s, 40s, 80s, 80s}) {
    pod.until(true, busy, full());
    const auto wait = pod.until(false, busy, room());
    CHECK(wait >= least);
    CHECK(wait <= least * 5 / 4 + 100ms);
  }
}

TEST_CASE("a pod that is flooded each time it returns rests longer, up to a limit, and later forgets") {
  Pod pod;
  for (const Duration least : {10s, 20s, 40s, 80s, 80s}) {
    const auto rest = pod.rest_after_a_flood();
    CHECK(rest >= least);
    CHECK(rest <= least * 5 / 4 + 100ms);
    CHECK_FALSE(pod.draining.wants_peers());
  }
  pod.after(5min, healthy, {});
  CHECK(pod.rest_after_a_flood() < 13s);
}

TEST_CASE("a moment of lateness is followed by no rest") {
  Pod pod;
  REQUIRE_FALSE(pod.after(3s, busy, room()).ready);
  CHECK(pod.after(0s, healthy, room()).ready);
}

TEST_CASE("the seed alone decides how pods spread their returns") {
  CHECK(Pod(1).rest_after_a_flood() == Pod(1).rest_after_a_flood());
  CHECK(Pod(1).rest_after_a_flood() != Pod(2).rest_after_a_flood());
}

TEST_CASE("after any history, only a healthy or busy pod is ready, and a pod left alone returns") {
  std::minstd_rand random(GENERATE(range(1U, 21U)));
  const std::vector loads{healthy, busy, stalled, Load{.busy = true}};
  const std::vector<std::optional<PeerPoll>> polls{std::nullopt, PeerPoll{}, peers({}),
                                                   peers({}, 2), room(),     full()};
  Pod pod;
  for (int step = 0; step < 200; ++step) {
    const auto& load = loads[random() % loads.size()];
    const bool ready = pod.after(500ms * (random() % 20), load, polls[random() % polls.size()]).ready;
    REQUIRE((!ready || load.healthy || (load.busy && load.was_ready)));
  }
  CHECK(pod.until(true, healthy, room()) <= 100s);
  CHECK_FALSE(pod.draining.wants_peers());
}

}  // namespace
}  // namespace stillalive
