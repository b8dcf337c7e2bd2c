// Prints the tables of the simulation, and exits with 1 unless --shed and --peers help and harm
// where the manual says that they do.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <string>
#include <vector>

#include "base/format.hpp"
#include "scenario.hpp"

namespace stillalive::fleet {
namespace {

constexpr Rule no_probes{.probed = false}, plain{}, peers{.asks_peers = true}, shed{.sheds = true};

constexpr int any_fleet = std::numeric_limits<int>::max();

struct Case {
  std::string_view name;
  Scenario scenario;
  double least = 0;  // share of successes, in the fleet that the scenario names
  // In pods. Between the two, --shed makes little difference.
  int helps_up_to = any_fleet, harms_from = any_fleet;
};

// The pods, probes and clients of tests/cluster/ingress.py.
Scenario behind_ingress(Scenario scenario) {
  scenario.capacity = 15.6;
  scenario.client_timeout = 10s;
  scenario.route = Route::ingress;
  scenario.probe_period = 15s;
  scenario.length = 200s;
  return scenario;
}

// A case with a slow pod keeps that share of slow pods in every fleet.
Scenario scaled(Scenario scenario, int replicas) {
  if (scenario.slow_replicas > 0) {
    replicas = std::max(replicas, scenario.replicas);
    scenario.slow_replicas = replicas / scenario.replicas;
  }
  scenario.replicas = replicas;
  return scenario;
}

void print(const std::string& text) { std::fputs(text.c_str(), stdout); }

std::string cell(const Outcome& outcome) {
  return fmt::format("{:.1f}%, {:.0f}", 100 * outcome.successes, outcome.empty_seconds);
}

class Tables {
 public:
  explicit Tables(bool is_quick) : is_quick_(is_quick) {}

  bool all_met() const { return all_met_; }

  void shedding() {
    print(
        "| Behind an ingress | Pods | `inject` | `--shed` | Changes | Effect | Target "
        "|\n|---|--:|--:|--:|--:|---|---|\n");
    for (const Case& test : std::initializer_list<Case>{
             {"0.85×, in bursts", {.load = 0.85, .swing = 0.35}, 0.995},
             {"1.33×", {.load = 1.33}, 0.70},
             {"2×", {.load = 2}, 0.46, 6, 200},
             {"One slow pod of three", {.replicas = 3, .slow_replicas = 1, .load = 0.7}, 0.99},
             {"1.33×, ingress 4 s late", {.load = 1.33, .endpoint_delay = 4500ms}, 0, 2, 6},
             {"2×, ingress 4 s late", {.load = 2, .endpoint_delay = 4500ms}, 0, 2, 30}}) {
      for (const int replicas : shed_fleets_)
        shedding_row(test, scaled(behind_ingress(test.scenario), replicas));
    }
  }

  void patient_clients() {
    print(
        "\n| Clients that wait 60 s | Pods | No probes | `inject` | `--peers` | Departures | Peer requests "
        "| Settled | Target |\n|---|--:|--:|--:|--:|--:|--:|--:|---|\n");
    for (const Case& test :
         std::initializer_list<Case>{{"1.33×", {.load = 1.33}},
                                     {"2×", {.load = 2}},
                                     {"1.33×, kept alive", {.load = 1.33, .route = Route::kept_alive}},
                                     {"2×, kept alive", {.load = 2, .route = Route::kept_alive}},
                                     {"One slow pod in ten, or one", {.slow_replicas = 1, .load = 0.7}}}) {
      for (const int replicas : peer_fleets_) {
        Scenario scenario = test.scenario;
        scenario.replicas = replicas;
        scenario.slow_replicas *= std::max(1, replicas / 10);
        peers_row(test, scenario);
      }
    }
  }

 private:
  // Small fleets are noisy and cheap, so they get more seeds.
  Outcome average(Scenario scenario, Rule rule) const {
    const int runs = std::max(1, pods_a_cell_ / scenario.replicas);
    Outcome mean;
    for (int run = 0; run < runs; ++run, ++scenario.seed) {
      const auto outcome = simulate(scenario, rule);
      for (const auto part : {&Outcome::successes, &Outcome::empty_seconds, &Outcome::departures,
                              &Outcome::changes, &Outcome::peer_requests}) {
        mean.*part += outcome.*part / runs;
      }
      mean.settled_after = std::max(mean.settled_after, outcome.settled_after);
    }
    return mean;
  }

  std::string verdict(const std::string& misses) {
    all_met_ = all_met_ && misses.empty();
    return misses.empty() ? "met" : "**missed:**" + misses;
  }

  void shedding_row(const Case& test, const Scenario& scenario) {
    const auto without = average(scenario, plain);
    const auto with = average(scenario, shed);
    std::string misses;
    if (scenario.replicas == test.scenario.replicas && with.successes < test.least)
      misses += fmt::format(" under {:g}%", 100 * test.least);
    const double gain = with.successes - without.successes;
    const bool helps = scenario.replicas <= test.helps_up_to, harms = scenario.replicas >= test.harms_from;
    const std::string_view effect = helps ? "helps" : harms ? "harms" : "little";
    if (helps ? gain <= 0.02 : harms ? gain >= 0 : std::abs(gain) > 0.02) misses += " not that effect";
    print(fmt::format("| {} | {} | {} | {} | {:.1f} | {} | {} |\n", test.name, scenario.replicas,
                      cell(without), cell(with), with.changes, effect, verdict(misses)));
  }

  void peers_row(const Case& test, Scenario scenario) {
    const auto none = average(scenario, no_probes), without = average(scenario, plain);
    scenario.calm = 3min;
    const auto with = average(scenario, peers);
    std::string misses;
    if (with.successes < std::max(none.successes, without.successes) - 0.02) misses += " successes";
    if (with.empty_seconds > 0) misses += " empty";
    // The longest rest, and the time to notice its end. Two pods take longer, as the manual says.
    if (with.settled_after > (scenario.replicas == 2 ? 160 : 120)) misses += " oscillates";
    if (scenario.slow_replicas == 0 && with.departures > 0.1) misses += " flaps";
    if (with.peer_requests > 8) misses += " cost";
    print(fmt::format("| {} | {} | {} | {} | {} | {:.1f} | {:.1f} | {:.0f} s | {} |\n", test.name,
                      scenario.replicas, cell(none), cell(without), cell(with), with.departures,
                      with.peer_requests, with.settled_after, verdict(misses)));
  }

  bool is_quick_;
  int pods_a_cell_ = is_quick_ ? 24 : 120;
  // With six pods behind a late ingress the difference is small, so it takes many seeds.
  std::vector<int> shed_fleets_ = is_quick_ ? std::vector{2, 30, 200} : std::vector{2, 6, 30, 1000};
  std::vector<int> peer_fleets_ = is_quick_ ? std::vector{2, 12} : std::vector{2, 6, 30, 1000};
  bool all_met_ = true;
};

}  // namespace
}  // namespace stillalive::fleet

int main(int argc, char** argv) {
  using stillalive::fleet::Tables;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool quick = arguments == std::vector<std::string>{"--quick"};
  if (!quick && !arguments.empty()) {
    std::fputs("usage: simulate [--quick]\n", stderr);
    return 2;
  }
  Tables tables(quick);
  tables.shedding();
  tables.patient_clients();
  return tables.all_met() ? 0 : 1;
}
