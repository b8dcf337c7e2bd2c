#include <catch2/catch.hpp>

#include "pod.hpp"

// The three guarantees of docs/deciding.md, for random probes, routes, habits of the app and socket evidence.
namespace stillalive {
namespace {

constexpr unsigned seeds = 60;

Route any_route(Dice& dice, Duration timeout, Duration length) {
  Route route;
  while (route.end() < dawn + length) {
    route.add(Mood::well, dice.between(1s, 2min), timeout, dice);
    const Mood mood =
        dice.pick({Mood::slow, Mood::failing, Mood::failing_slowly, Mood::losing, Mood::stalled});
    route.add(mood, dice.between(1s, dice.pick<Duration>({30s, 3min, 15min})), timeout, dice);
  }
  return route;
}

struct Trial {
  Trial(unsigned seed, Duration length)
      : dice(seed),
        author(dice),
        injected(author),
        live(any_route(dice, author.liveness.timeout, length)),
        ready(any_route(dice, author.readiness.value_or(author.liveness).timeout, length)),
        habits(Habits::draw(dice)),
        follows_redirects(habits.admits_only_the_node || !dice.one_in(4)),
        jitter(seed % 11 / 10.0) {}

  const Route& health_route() const { return author.shares_route ? live : ready; }
  Pod pod(Noise noise) const {
    return {{author, injected, health_route(), live, habits, follows_redirects, jitter}, noise};
  }

  Dice dice;
  Author author;
  Injected injected;
  Route live, ready;
  Habits habits;
  bool follows_redirects;
  double jitter;
};

TEST_CASE(
    "no new restarts: the route has failed for the author's whole window, and a pass is never unready") {
  size_t restarts = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Trial trial(seed, 20min);
    const Timing& own = trial.author.liveness;
    Pod pod = trial.pod({seed, {}});
    pod.run_until(dawn + 20min);
    INFO("seed " << seed << "\n" << trial.author.manifest);
    CHECK_FALSE(pod.was_wedged);
    CHECK(pod.prompt_passes_called_unready == 0);
    for (const Pod::Restart& restart : pod.restarts) {
      INFO(restart.message);
      CHECK(restart.at - restart.container_started >= own.delay + own.window());
      // The author's own probe could have missed a healthy interval no longer than this.
      const Duration moment = std::max(own.spacing(), trial.injected.livez.period) + own.timeout;
      // A request that stays open may harm an app, but only one that its own probe would have restarted.
      const Time from =
          trial.habits.minds_held_requests ? restart.container_started : restart.at - own.window();
      CHECK(trial.live.has_failed_for(own.window(), moment, from, restart.at));
      const auto& made = (trial.injected.settings.shares_requests() ? pod.health : pod.liveness).all;
      CHECK(std::ranges::none_of(made, [&](const Sent& request) {
        if (request.asked + own.timeout + trial.injected.livez.timeout > restart.at)
          return false;  // after the last probe
        return request.asked >= restart.at - own.window() && request.fate.answered < restart.at &&
               request.fate.kind == Answer::Kind::pass &&
               request.fate.answered - request.asked <= own.timeout;
      }));
    }
    restarts += pod.restarts.size();
  }
  CHECK(restarts >= seeds / 3);
}

TEST_CASE(
    "no lasting hang: whatever the sockets show short of proof, a route that stops passing is restarted, in "
    "each run") {
  int given_up = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Trial trial(seed, 1h);
    const Timing& own = trial.author.liveness;
    trial.live = {};
    trial.live.add(Mood::well, trial.dice.between(30s, 2min), own.timeout, trial.dice);
    const Time hang = trial.live.end();
    // A late pass counts if clients were served, since the app is then only busy.
    const bool clients = !trial.dice.one_in(3);
    const Timing& livez = trial.injected.livez;
    const Limits& limits = trial.injected.settings.limits;
    const Duration window = livez.period * livez.failures + livez.timeout;
    const Duration bound =
        own.delay + own.timeout + std::max(livez.period, *limits.give_up_after * 5 / 4) + window + 2s;
    while (trial.live.end() < hang + bound * 2) {
      const Mood mood = trial.dice.pick(
          {Mood::failing, Mood::failing_slowly, Mood::losing, clients ? Mood::losing : Mood::slow});
      trial.live.add(mood, trial.dice.between(10s, 10min), own.timeout, trial.dice);
    }
    const Noise noise(seed, {.clients = clients, .proofs = false});
    Pod pod = trial.pod(noise);
    pod.run_until(hang + bound * 2);
    INFO("seed " << seed << "\n" << trial.author.manifest);
    REQUIRE(pod.restarts.size() >= 2);
    const Pod::Restart &first = pod.restarts[0], &second = pod.restarts[1];
    CHECK(seconds(first.at - hang) <= seconds(bound));
    CHECK(seconds(second.at - first.at) <= seconds(bound));
    // The next run does not start out dead.
    if (noise.visible())
      CHECK(seconds(second.at - first.at) >= seconds(own.delay + limits.hung_after + limits.injected_window));
    if (first.message.starts_with("given_up")) ++given_up;
  }
  CHECK(given_up >= 10);
}

// What the kubelet would have asked of a route.
void add_requests(const Timing& probe, const Route& route, Time end, std::vector<Sent>& made) {
  for (Time at = dawn + probe.delay; at < end;
       at += std::max(probe.period, std::min(route.fate(at).answered - at, probe.timeout)))
    made.push_back({at, route.fate(at)});
}

TEST_CASE("no extra load: the app gets what the kubelet sent while its probes pass, and at most twice that") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Trial trial(seed, 15min);
    const Author& author = trial.author;
    const bool is_well = seed % 2 == 0;
    if (is_well) {
      const Duration timeout =
          std::min(author.liveness.timeout, author.readiness.value_or(author.liveness).timeout);
      trial.live = {};
      trial.live.add(Mood::well, 15min, std::min<Duration>(timeout, 400ms), trial.dice);
      trial.ready = trial.live;
      trial.habits.admits_only_the_node = false;
    }
    const Noise noise(seed, {.new_listeners = false});
    Pod pod = trial.pod(noise);
    pod.run_until(dawn + 15min);
    std::vector<Sent> ours = pod.health.all, kubelets;
    for (const auto* more : {&pod.liveness.all, &pod.redirected})
      ours.insert(ours.end(), more->begin(), more->end());
    add_requests(author.liveness, trial.live, dawn + 15min, kubelets);
    if (author.readiness) add_requests(*author.readiness, trial.health_route(), dawn + 15min, kubelets);
    INFO("seed " << seed << "\n" << author.manifest);
    // Without sock_diag, a route is asked no more often than the sidecar is probed.
    if (is_well) CHECK(ours.size() <= kubelets.size() + 1);
    if (is_well && noise.visible())
      CHECK(static_cast<double>(ours.size()) == Approx(static_cast<double>(kubelets.size())).epsilon(0.005));
    // Each run begins with a probe.
    CHECK(ours.size() <= (kubelets.size() + pod.restarts.size() * 2) * 2);
  }
}

}  // namespace
}  // namespace stillalive
