#pragma once

#include <list>

#include "client/call.hpp"
#include "verdict/report.hpp"

namespace stillalive {

// The patient request to app.url, and the few that follow it while it is late, in case it was lost.
class HealthRequests {
 public:
  HealthRequests(Network& network, Counters& counters, std::function<void(Answer)> on_answer)
      : network_(network), counters_(counters), on_answer_(std::move(on_answer)) {}

  // Makes a request, unless one that is not yet late can be shared. At the cap, the youngest gives way once
  // it is `lost_after` old.
  void ask(const Request& request, Duration patience, std::optional<Duration> lost_after, Time now);
  void abandon_all() { pending_.clear(); }

  // By the oldest.
  std::optional<Duration> waited(Time now) const;
  std::vector<uint16_t> late_ports(Duration patience, Time now) const;

 private:
  // Counted in and out by its own lifetime, so that no path can leak a slot.
  struct Pending {
    explicit Pending(Counters& shared) : counters(shared) { ++counters.checks_in_flight; }
    Pending(const Pending&) = delete;
    Pending& operator=(const Pending&) = delete;
    ~Pending() {
      --counters.checks_in_flight;
      ++counters.checks.at(result);
    }
    Counters& counters;
    size_t result = check_results.size() - 1;
    std::optional<Call> call;
  };

  void finish(std::list<Pending>::iterator request, Answer answer);

  Network& network_;
  Counters& counters_;
  std::function<void(Answer)> on_answer_;
  std::list<Pending> pending_;  // oldest first
};

}  // namespace stillalive
