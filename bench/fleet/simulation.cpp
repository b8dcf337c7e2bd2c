// Clients, a Service or an ingress, and for each pod an app, a sidecar and a kubelet, in steps of simulated
// time.

#include <algorithm>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "app.hpp"
#include "readiness/draining.hpp"
#include "readiness/shedding.hpp"
#include "scenario.hpp"

namespace stillalive::fleet {
namespace {

constexpr Duration step = 50ms;
constexpr Duration warm_up = 20s;
constexpr double calm_load = 0.67;
constexpr Duration idle_connection_life = 5s;
constexpr Duration burst_length = 5s;

// The sidecar's defaults.
constexpr Duration budget = 800ms;
constexpr Duration app_interval = 5s;
constexpr Duration poll_interval = 1s;
constexpr size_t most_peers = 8;
constexpr Duration max_wait = 2s;  // what inject --shed writes

// The sidecar makes one request at a time, and waits for its answer however long that takes.
struct Timer {
  std::optional<Time> sent;
  Time answered;
  Duration took{};

  Duration reading(Time now) const { return sent ? std::max(took, now - *sent) : took; }
};

struct Pod {
  App app;
  std::deque<Time> idle;  // the ingress's open connections to this pod, by their last use

  Draining draining;
  Shedding shedding;
  Timer health;
  bool late = false;
  Time next_poll;
  bool ready = true;  // apart from shedding
  bool sheds = false;

  Time next_probe;
  std::optional<Time> probe_deadline;
  int failures = 0;
  bool kubelet_ready = true;
  std::deque<std::pair<Time, bool>> on_the_way;  // to the proxy
  bool in_service = true;
};

class Simulation {
 public:
  Simulation(const Scenario& scenario, Rule rule) : rule_(rule), scenario_(scenario), random_(scenario.seed) {
    pods_.reserve(static_cast<size_t>(scenario.replicas));
    for (int index = 0; index < scenario.replicas; ++index) {
      pods_.push_back({.app = {scenario.capacity, scenario.accept_queue}, .draining = Draining(random_())});
      pods_.back().next_probe += step * below(static_cast<size_t>(probe_period() / step));
    }
  }

  Outcome run() && {
    for (; now_ < end_ + std::max(scenario_.calm, grace()); now_ += step) {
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
    outcome_.changes *= 60 / pod_seconds;
    outcome_.peer_requests /= pod_seconds;
    return outcome_;
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  bool counts(Time time) const { return time >= start_ && time < end_; }
  std::span<Pod> slow_pods() { return std::span(pods_).first(static_cast<size_t>(scenario_.slow_replicas)); }

  bool behind_ingress() const { return scenario_.route == Route::ingress; }
  Duration grace() const { return behind_ingress() ? scenario_.client_timeout : 0s; }
  Duration probe_period() const { return rule_.sheds ? 1s : scenario_.probe_period; }

  void send_requests() {
    const double burst = (now_ - start_) / burst_length % 2 == 0 ? scenario_.swing : -scenario_.swing;
    const double pods_worth = counts(now_)
                                  ? (scenario_.load + burst) * (scenario_.replicas - scenario_.slow_replicas)
                                  : calm_load * scenario_.replicas;
    const double expected = pods_worth * scenario_.capacity * seconds(step);
    for (int count = std::poisson_distribution(expected)(random_); count > 0; --count) {
      const Request request{.sent = now_, .deadline = now_ + scenario_.client_timeout};
      if (counts(now_)) ++requests_;
      behind_ingress() ? send_through_ingress(request) : send_to_service(request);
    }
  }

  void send_to_service(const Request& request) {
    while (!idle_.empty() && idle_.front().first + idle_connection_life < now_) idle_.pop_front();
    if (!idle_.empty()) {  // an open connection takes no notice of the Service
      idle_.front().second->app.send_on_open_connection(request);
      idle_.pop_front();
    } else if (!endpoints_.empty()) {
      endpoints_[below(endpoints_.size())]->app.connect(request, now_);
    }
  }

  // As Traefik does: the ready pods in turn, on an open connection if there is one.
  void send_through_ingress(const Request& request) {
    if (endpoints_.empty()) return;
    Pod& pod = *endpoints_[turn_++ % endpoints_.size()];
    while (!pod.idle.empty() && pod.idle.front() + idle_connection_life < now_) pod.idle.pop_front();
    if (pod.idle.empty()) return pod.app.connect(request, now_);
    pod.idle.pop_back();
    pod.app.send_on_open_connection(request);
  }

  void answer(Pod& pod, const Request& request) {
    if (request.sender == Sender::health_check) {
      pod.health = {.answered = now_, .took = now_ - request.sent};
    } else if (now_ <= request.deadline) {
      if (counts(request.sent) && now_ < end_ + grace()) ++outcome_.successes;
      if (behind_ingress()) pod.idle.push_back(now_);
      if (scenario_.route == Route::kept_alive) idle_.emplace_back(now_, &pod);
    }
  }

  void check_health(Pod& pod, Duration interval) {
    if (pod.health.sent || now_ - pod.health.answered < interval) return;
    pod.health.sent = now_;
    pod.app.connect({.sender = Sender::health_check, .sent = now_}, now_);
  }

  void run_sidecar(Pod& pod) {
    const bool late = pod.health.reading(now_) >= budget;
    check_health(pod, rule_.sheds ? scenario_.probe_period : late ? poll_interval : app_interval);
    if (late == std::exchange(pod.late, late) && now_ < pod.next_poll) return;
    pod.next_poll = now_ + poll_interval;
    if (!rule_.asks_peers) {
      pod.ready = !late || rule_.sheds || !rule_.probed;
      return;
    }
    const auto poll = late || pod.draining.wants_peers() ? std::optional(poll_peers(pod)) : std::nullopt;
    pod.ready = pod.draining.decide({.healthy = !late, .busy = late, .was_ready = true}, poll, now_).ready;
  }

  PeerPoll poll_peers(const Pod& self) {
    std::vector<const Pod*> chosen;
    while (chosen.size() < std::min(most_peers, pods_.size() - 1)) {
      const Pod* peer = &pods_[below(pods_.size())];
      if (peer != &self && std::ranges::find(chosen, peer) == chosen.end()) chosen.push_back(peer);
    }
    PeerPoll poll{.resolved = true, .asked = static_cast<int>(chosen.size())};
    for (const auto* peer : chosen) poll.reports.push_back({!peer->late, peer->ready});
    if (counts(now_)) outcome_.peer_requests += poll.asked;
    return poll;
  }

  void run_kubelet(Pod& pod) {
    if (now_ >= pod.next_probe) {
      pod.next_probe += probe_period();
      pod.probe_deadline = now_ + (rule_.sheds ? 0s : budget);
      if (!rule_.sheds) check_health(pod, 1s);
    }
    if (pod.probe_deadline && (!pod.health.sent || now_ >= *pod.probe_deadline)) {
      pod.probe_deadline.reset();
      pod.sheds = rule_.sheds && pod.shedding.drains(pod.app.wait(), max_wait, now_.time_since_epoch());
      pod.failures = pod.ready && !pod.sheds ? 0 : pod.failures + 1;
      const bool ready = pod.failures < (rule_.sheds ? 1 : scenario_.failure_threshold);
      if (ready != std::exchange(pod.kubelet_ready, ready)) {
        pod.on_the_way.emplace_back(now_ + scenario_.endpoint_delay, ready);
        if (counts(now_)) ++outcome_.changes;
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

  const Rule rule_;
  const Scenario& scenario_;
  std::mt19937_64 random_;
  Time now_;
  const Time start_ = now_ + warm_up;
  const Time end_ = start_ + scenario_.length;
  std::vector<Pod> pods_;
  std::vector<Pod*> endpoints_;
  std::deque<std::pair<Time, Pod*>> idle_;  // the clients' pool of open connections
  size_t turn_ = 0;
  double requests_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Scenario& scenario, Rule rule) { return Simulation(scenario, rule).run(); }

}  // namespace stillalive::fleet
