#include <catch2/catch.hpp>

#include "pod.hpp"

// The three guarantees of docs/deciding.md, for random probes, routes and socket evidence.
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
        jitter(seed % 11 / 10.0) {}

  const Route& health_route() const { return author.shares_route ? live : ready; }
  Pod pod(Noise noise) const { return {injected, health_route(), live, noise, jitter}; }

  Dice dice;
  Author author;
  Injected injected;
  Route live, ready;
  double jitter;
};

TEST_CASE(
    "no new restarts: the route has failed for the author's whole window, and a pass is never unready") {
  size_t restarts = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Trial trial(seed, 20min);
    const Timing& own = trial.author.liveness;
    Pod pod = trial.pod({seed, {}});
    pod.run_until(dawn + 20min, true);
    INFO("seed " << seed << "\n" << trial.author.manifest);
    CHECK(pod.prompt_passes_called_unready == 0);
    for (const Pod::Restart& restart : pod.restarts) {
      INFO(restart.message);
      CHECK(restart.at - restart.container_started >= own.delay + own.window());
      // The author's own probe could have missed a good spell no longer than this.
      CHECK(seconds(trial.live.longest_well(restart.at - own.window(), restart.at)) <=
            seconds(own.spacing() + own.timeout));
      const auto& made = (trial.author.shares_route ? pod.health : pod.liveness).all;
      CHECK(std::ranges::none_of(made, [&](const RouteCalls::Made& request) {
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
    "no lasting hang: whatever the sockets show short of proof, a route that stops passing is restarted") {
  int given_up = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Trial trial(seed, 30min);
    const Timing& own = trial.author.liveness;
    trial.live = {};
    trial.live.add(Mood::well, trial.dice.between(30s, 2min), own.timeout, trial.dice);
    const Time hang = trial.live.end();
    // A late pass with clients served is a busy app's.
    const bool clients = !trial.dice.one_in(3);
    while (trial.live.end() < dawn + 30min) {
      const Mood mood = trial.dice.pick(
          {Mood::failing, Mood::failing_slowly, Mood::losing, clients ? Mood::losing : Mood::slow});
      trial.live.add(mood, trial.dice.between(10s, 10min), own.timeout, trial.dice);
    }
    const Timing& livez = trial.injected.livez;
    const Time bound = hang + own.timeout +
                       std::max(own.period, *trial.injected.settings.limits.give_up_after * 5 / 4) +
                       livez.period * livez.failures + 2s;
    Pod pod = trial.pod({seed, {.clients = clients, .proofs = false}});
    pod.run_until(bound, false);
    INFO("seed " << seed << "\n" << trial.author.manifest);
    REQUIRE(pod.restarts.size() == 1);
    if (pod.restarts.front().message.starts_with("given_up")) ++given_up;
  }
  CHECK(given_up >= 10);
}

// What the kubelet would have asked of a route.
void add_requests(const Timing& probe, const Route& route, Time end, std::vector<RouteCalls::Made>& made) {
  for (Time at = dawn; at < end;
       at += std::max(probe.period, std::min(route.fate(at).answered - at, probe.timeout)))
    made.push_back({at, route.fate(at)});
}

// The app goes on with a request that its caller has given up.
double most_at_once(const std::vector<RouteCalls::Made>& made) {
  std::vector<std::pair<Time, int>> changes;
  for (const auto& request : made)
    changes.insert(changes.end(), {{request.asked, 1}, {request.fate.answered, -1}});
  std::ranges::sort(changes);
  int most = 0, open = 0;
  for (const auto& change : changes) most = std::max(most, open += change.second);
  return most;
}

TEST_CASE("no extra load: the app gets about as many requests as the kubelet sent, and no more at once") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Trial trial(seed, 15min);
    Pod pod = trial.pod({seed, {.new_listeners = false}});
    pod.run_until(dawn + 15min, false);
    std::vector<RouteCalls::Made> ours = pod.health.all, kubelets;
    ours.insert(ours.end(), pod.liveness.all.begin(), pod.liveness.all.end());
    add_requests(trial.author.liveness, trial.live, pod.now(), kubelets);
    if (trial.author.readiness)
      add_requests(*trial.author.readiness, trial.health_route(), pod.now(), kubelets);
    INFO("seed " << seed << "\n" << trial.author.manifest);
    // The two ask at different moments, so each spell may catch one request more.
    CHECK(static_cast<double>(ours.size()) <= static_cast<double>(kubelets.size()) * 1.05 + 3);
    CHECK(most_at_once(ours) <= most_at_once(kubelets) * 1.05 + 2);
  }
}

}  // namespace
}  // namespace stillalive
