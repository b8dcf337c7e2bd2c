#pragma once

#include <list>

#include "client/call.hpp"
#include "observe/plan.hpp"
#include "report/report.hpp"

namespace stillalive {

// The patient requests to one of the app's routes.
class RouteRequests {
 public:
  RouteRequests(Network& network, RequestCounts& counts, std::function<void(const Outcome&)> on_answer)
      : network_(network), counts_(counts), on_answer_(std::move(on_answer)) {}

  // With `patient`, only a pass ends the requests that came before it.
  void ask(const Request& request, std::optional<size_t> in_place_of, bool patient, Time now);
  // Leaves the route as if it had never been asked.
  void abandon_all();
  void ask_again_soon() {
    if (pending_.empty()) log_.last_asked = log_.last_answered = {};
  }

  RequestLog log() const;
  int in_flight() const { return counts_.in_flight; }
  // Local ports; nothing while no request is open.
  std::optional<uint16_t> oldest_port() const;
  std::optional<uint16_t> youngest_port() const;

 private:
  // Counted in and out by its own lifetime, so that no path can leak a slot.
  struct Pending {
    explicit Pending(RequestCounts& shared) : counts(shared) { ++counts.in_flight; }
    Pending(const Pending&) = delete;
    Pending& operator=(const Pending&) = delete;
    ~Pending() {
      --counts.in_flight;
      ++counts.results.at(result);
    }
    RequestCounts& counts;
    size_t result = check_results.size() - 1;
    std::optional<Call> call;
  };

  void finish(std::list<Pending>::iterator request, const Outcome& outcome, bool patient);

  Network& network_;
  RequestCounts& counts_;
  std::function<void(const Outcome&)> on_answer_;
  std::list<Pending> pending_;  // oldest first
  RequestLog log_;              // but for `open`
};

}  // namespace stillalive
