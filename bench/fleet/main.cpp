// Prints the tables of docs/results.md, and exits with 1 if the product's rule misses a target in the first.

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "base/format.hpp"
#include "scenario.hpp"

namespace stillalive::fleet {
namespace {

enum class Kind { clients_wait, slow_pod, clients_give_up };

struct Case {
  Kind kind;
  double load;
  bool kept_alive = false;
};

constexpr Duration calm = 3min;
constexpr Duration settle_within = 2min;  // the longest rest, and the time to notice its end

Scenario scenario_of(const Case& test, int replicas) {
  return {.replicas = replicas,
          .slow_replicas = test.kind == Kind::slow_pod ? std::max(1, replicas / 10) : 0,
          .load = test.load,
          .client_timeout = test.kind == Kind::clients_wait ? 60s : 5s,
          .kept_alive = test.kept_alive};
}

std::string name_of(const Case& test) {
  const auto* connections = test.kept_alive ? "kept alive" : "new";
  switch (test.kind) {
    case Kind::clients_wait: return fmt::format("Wait, {}×, {}", test.load, connections);
    case Kind::slow_pod: return fmt::format("Slow pod, {}×, {}", test.load, connections);
    case Kind::clients_give_up: return fmt::format("Give up, {}×, {}", test.load, connections);
  }
  return {};
}

class Tables {
 public:
  explicit Tables(int pods_a_cell) : pods_a_cell_(pods_a_cell) {}

  bool targets(const std::vector<int>& fleets) const {
    print(
        "| Load | Pods | No probes | Plain draining | Peers | Departures | Peer requests | Settled | Target "
        "|\n"
        "|---|--:|--:|--:|--:|--:|--:|--:|---|\n");
    bool all_met = true;
    for (const Case& test : std::initializer_list<Case>{{Kind::clients_wait, 1.33},
                                                        {Kind::clients_wait, 2},
                                                        {Kind::clients_wait, 1.33, true},
                                                        {Kind::clients_wait, 2, true},
                                                        {Kind::slow_pod, 0.7},
                                                        {Kind::clients_give_up, 1.33},
                                                        {Kind::clients_give_up, 2},
                                                        {Kind::clients_give_up, 1.33, true}}) {
      for (const int replicas : fleets) all_met = target(test, replicas) && all_met;
    }
    return all_met;
  }

  void other_rules() const {
    print(
        "\n| Load | Pods | Room only | Abandoned share | Taking turns | Shipped | Plain draining |\n"
        "|---|--:|--:|--:|--:|--:|--:|\n");
    for (const Case& test : {Case{Kind::clients_give_up, 1.33},
                             {Kind::clients_give_up, 2},
                             {Kind::clients_give_up, 1.33, true}}) {
      for (const int replicas : {2, 100}) {
        print(fmt::format("| {} | {} |", name_of(test), replicas));
        cells(scenario_of(test, replicas),
              {room_only, abandoned_share, taking_turns, product, plain_draining});
      }
    }
  }

  void other_conditions() const {
    print(
        "\n| Two pods, new connections, 1.33× unless stated | No probes | Plain draining | Peers "
        "|\n|---|--:|--:|--:|\n");
    const auto row = [&](std::string_view label, const Scenario& scenario) {
      print(fmt::format("| {} |", label));
      cells(scenario, {no_probes, plain_draining, product});
    };
    row("Wait; probe 1 s × 1", {.probe_period = 1s, .failure_threshold = 1});
    row("Wait; probe 15 s × 3", {.probe_period = 15s});
    row("Wait; endpoint delay 5 s", {.endpoint_delay = 5s});
    row("Give up; probe 1 s × 1", {.client_timeout = 5s, .probe_period = 1s, .failure_threshold = 1});
    row("Give up; probe 5 s × 3", {.client_timeout = 5s, .probe_period = 5s});
    row("Give up; probe 5 s × 3; for 10 min", {.client_timeout = 5s, .probe_period = 5s, .length = 10min});
    row("Give up; probe 15 s × 3", {.client_timeout = 5s, .probe_period = 15s});
    row("Give up; endpoint delay 5 s", {.client_timeout = 5s, .endpoint_delay = 5s});
    row("Give up; accept queue of 128", {.accept_queue = 128, .client_timeout = 5s});
    row("Give up after 30 s; accept queue of 4,096; for 10 min",
        {.accept_queue = 4096, .client_timeout = 30s, .length = 10min});
    row("Give up; 0.95×; for 10 min", {.load = 0.95, .client_timeout = 5s, .length = 10min});
  }

 private:
  static void print(const std::string& text) { std::fputs(text.c_str(), stdout); }
  static std::string cell(const Outcome& outcome) {
    return fmt::format("{:.0f}%, {:.0f}", 100 * outcome.successes, outcome.empty_seconds);
  }

  // Small fleets are noisy and cheap, so they get more seeds.
  Outcome average(Scenario scenario, MakeRule rule) const {
    const int runs = std::max(1, pods_a_cell_ / scenario.replicas);
    Outcome mean;
    for (int run = 0; run < runs; ++run, ++scenario.seed) {
      const auto outcome = simulate(scenario, rule);
      for (const auto part :
           {&Outcome::successes, &Outcome::empty_seconds, &Outcome::departures, &Outcome::peer_requests}) {
        mean.*part += outcome.*part / runs;
      }
      mean.settled_after = std::max(mean.settled_after, outcome.settled_after);
    }
    return mean;
  }

  void cells(const Scenario& scenario, std::initializer_list<MakeRule> rules) const {
    for (const auto rule : rules) print(fmt::format(" {} |", cell(average(scenario, rule))));
    print("\n");
  }

  bool target(const Case& test, int replicas) const {
    auto scenario = scenario_of(test, replicas);
    const auto none = average(scenario, no_probes);
    const auto plain = average(scenario, plain_draining);
    scenario.calm = calm;
    const auto peers = average(scenario, product);

    const bool gives_up = test.kind == Kind::clients_give_up;
    std::string misses;
    if (peers.successes < std::max(none.successes, plain.successes) - (gives_up ? 0.05 : 0.02))
      misses += " successes";
    if (peers.empty_seconds > 0 && (!gives_up || test.kept_alive)) misses += " empty";
    if (peers.settled_after > seconds(settle_within)) misses += " oscillates";
    if (test.kind == Kind::clients_wait && peers.departures > 0.1) misses += " flaps";
    if (peers.peer_requests > 8) misses += " cost";
    print(fmt::format("| {} | {} | {} | {} | {} | {:.1f} | {:.1f} | {:.0f} s | {} |\n", name_of(test),
                      replicas, cell(none), cell(plain), cell(peers), peers.departures, peers.peer_requests,
                      peers.settled_after, misses.empty() ? "met" : "**missed:**" + misses));
    return misses.empty();
  }

  int pods_a_cell_;
};

}  // namespace
}  // namespace stillalive::fleet

int main(int argc, char** argv) {
  using stillalive::fleet::Tables;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments == std::vector<std::string>{"--quick"}) return Tables(8).targets({2, 12}) ? 0 : 1;
  if (!arguments.empty()) {
    std::fputs("usage: simulate [--quick]\n", stderr);
    return 2;
  }
  const Tables tables(40);
  const bool met = tables.targets({2, 4, 30, 1000});
  tables.other_rules();
  tables.other_conditions();
  return met ? 0 : 1;
}
