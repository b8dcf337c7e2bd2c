// Clients, a Service, and for each pod an app, a sidecar and a kubelet, in steps of simulated time.

#include <random>
#include <span>
#include <utility>
#include <vector>

#include "app.hpp"
#include "scenario.hpp"

namespace stillalive::fleet {
namespace {

constexpr Duration step = 50ms;
constexpr Duration warm_up = 20s;
constexpr double calm_load = 0.67;
constexpr Duration idle_connection_life = 5s;

// The sidecar's defaults.
constexpr Duration budget = 800ms;
constexpr Duration app_interval = 5s;
constexpr Duration lag_interval = 500ms;
constexpr Duration poll_interval = 1s;
constexpr size_t most_peers = 8;

// One patient request at a time, and how long it takes.
struct Timer {
  std::optional<Time> sent;
  Time answered;
  Duration took{};

  Duration reading(Time now) const { return sent ? std::max(took, now - *sent) : took; }
};

struct Pod {
  App app;
  std::unique_ptr<Rule> rule;

  Timer health, canary;
  int kept_alive_answers = 0;
  Load load{.healthy = true, .was_ready = true};
  std::optional<PeerPoll> poll;
  Time next_poll;
  bool ready = true;

  Time next_probe;
  std::optional<Time> probe_deadline;
  int failures = 0;
  bool kubelet_ready = true;
  std::deque<std::pair<Time, bool>> on_the_way;  // to the proxy
  bool in_service = true;
};

class Simulation {
 public:
  Simulation(const Scenario& scenario, MakeRule make_rule) : scenario_(scenario), random_(scenario.seed) {
    pods_.reserve(static_cast<size_t>(scenario.replicas));
    for (int index = 0; index < scenario.replicas; ++index) {
      pods_.push_back({.app = {scenario.capacity, scenario.accept_queue}, .rule = make_rule(random_())});
      pods_.back().next_probe += step * below(static_cast<size_t>(scenario.probe_period / step));
    }
  }

  Outcome run() && {
    for (; now_ < end_ + scenario_.calm; now_ += step) {
      for (auto& pod : slow_pods()) pod.app.set_capacity(scenario_.capacity * (counts(now_) ? 0.2 : 1));
      endpoints_.clear();
      for (auto& pod : pods_) {
        if (pod.in_service) endpoints_.push_back(&pod);
      }
      send_requests();
      for (auto& pod : pods_) {
        pod.app.run(now_, step, [&](const Request& request) { answer(pod, request); });
        run_sidecar(pod);
        run_kubelet(pod);
      }
      measure();
    }
    const double pod_seconds = seconds(scenario_.length) * scenario_.replicas;
    outcome_.successes /= requests_;
    outcome_.departures *= 2 * 60 / pod_seconds;
    outcome_.peer_requests /= pod_seconds;
    return outcome_;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool counts(Time time) const { return time >= start_ && time < end_; }
  std::span<Pod> slow_pods() { return std::span(pods_).first(static_cast<size_t>(scenario_.slow_replicas)); }

  void send_requests() {
    const double pods_worth = counts(now_) ? scenario_.load * (scenario_.replicas - scenario_.slow_replicas)
                                           : calm_load * scenario_.replicas;
    const double expected = pods_worth * scenario_.capacity * seconds(step);
    while (!idle_.empty() && idle_.front().first + idle_connection_life < now_) idle_.pop_front();
    for (int count = std::poisson_distribution(expected)(random_); count > 0; --count) {
      const Request request{.sent = now_, .deadline = now_ + scenario_.client_timeout};
      if (counts(now_)) ++requests_;
      if (!idle_.empty()) {  // an open connection takes no notice of the Service
        idle_.front().second->app.send_on_open_connection(request);
        idle_.pop_front();
      } else if (!endpoints_.empty()) {
        endpoints_[below(endpoints_.size())]->app.connect(request, now_);
      }
    }
  }

  void answer(Pod& pod, const Request& request) {
    if (request.sender != Sender::client) {
      auto& timer = request.sender == Sender::canary ? pod.canary : pod.health;
      timer = {.answered = now_, .took = now_ - request.sent};
    } else if (now_ <= request.deadline) {
      if (counts(request.sent) && counts(now_)) ++outcome_.successes;
      if (!scenario_.kept_alive) return;
      idle_.emplace_back(now_, &pod);
      ++pod.kept_alive_answers;
    }
  }

  void ask(Pod& pod, Timer& timer, Sender sender, Duration interval) {
    if (timer.sent || now_ - timer.answered < interval) return;
    timer.sent = now_;
    pod.app.connect({.sender = sender, .sent = now_}, now_);
  }

  void run_sidecar(Pod& pod) {
    const bool late = pod.health.reading(now_) >= budget;
    ask(pod, pod.health, Sender::health_check, late ? poll_interval : app_interval);
    ask(pod, pod.canary, Sender::canary, lag_interval);
    const bool changed = late != pod.load.busy;
    if (!changed && now_ < pod.next_poll) return;
    pod.next_poll = now_ + poll_interval;
    pod.load.healthy = !late;
    pod.load.busy = late;
    pod.load.lag = pod.canary.reading(now_);
    const bool polls = pod.rule->polls_peers(late);
    pod.load.backlog = polls ? pod.app.backlog(now_) : Backlog{};
    pod.load.kept_alive_answers = std::exchange(pod.kept_alive_answers, 0);
    pod.poll = polls ? std::optional(poll_peers(pod)) : std::nullopt;
    pod.ready = pod.rule->ready(pod.load, pod.poll, now_);
  }

  PeerPoll poll_peers(const Pod& self) {
    std::vector<const Pod*> chosen;
    while (chosen.size() < std::min(most_peers, pods_.size() - 1)) {
      const Pod* peer = &pods_[below(pods_.size())];
      if (peer != &self && std::ranges::find(chosen, peer) == chosen.end()) chosen.push_back(peer);
    }
    PeerPoll poll{.resolved = true, .asked = static_cast<int>(chosen.size())};
    for (const auto* peer : chosen) {
      poll.reports.push_back({peer->load.healthy, peer->ready, peer->load.backlog});
    }
    if (counts(now_)) outcome_.peer_requests += poll.asked;
    return poll;
  }

  void run_kubelet(Pod& pod) {
    if (now_ >= pod.next_probe) {
      pod.next_probe += scenario_.probe_period;
      pod.probe_deadline = now_ + budget;
      ask(pod, pod.health, Sender::health_check, 1s);
    }
    if (pod.probe_deadline && (!pod.health.sent || now_ >= *pod.probe_deadline)) {
      pod.probe_deadline.reset();
      pod.failures = pod.ready ? 0 : pod.failures + 1;
      const bool ready = pod.failures < scenario_.failure_threshold;
      if (ready != std::exchange(pod.kubelet_ready, ready)) {
        pod.on_the_way.emplace_back(now_ + scenario_.endpoint_delay, ready);
      }
    }
    if (!pod.on_the_way.empty() && pod.on_the_way.front().first <= now_) {
      pod.in_service = pod.on_the_way.front().second;
      pod.on_the_way.pop_front();
      if (!pod.in_service && counts(now_) && now_ >= end_ - scenario_.length / 2) ++outcome_.departures;
    }
  }

  void measure() {
    if (now_ >= end_ && endpoints_.size() < pods_.size()) outcome_.settled_after = seconds(now_ - end_);
    if (counts(now_) && endpoints_.empty()) outcome_.empty_seconds += seconds(step);
  }

  const Scenario& scenario_;
  std::mt19937_64 random_;
  Time now_;
  const Time start_ = now_ + warm_up;
  const Time end_ = start_ + scenario_.length;
  std::vector<Pod> pods_;
  std::vector<Pod*> endpoints_;
  std::deque<std::pair<Time, Pod*>> idle_;  // the clients' pool of open connections
  double requests_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Scenario& scenario, MakeRule make_rule) {
  return Simulation(scenario, make_rule).run();
}

}  // namespace stillalive::fleet
