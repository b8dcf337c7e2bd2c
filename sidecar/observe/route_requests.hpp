#pragma once

#include <map>

#include "client/call.hpp"
#include "observe/plan.hpp"
#include "report/report.hpp"

namespace stillalive {

// Makes the requests to one route, and keeps one connection for each that is open in its RequestLog.
class RouteRequests {
 public:
  struct Hooks {
    std::function<void(const Outcome&)> on_answer;  // only for answers that RequestLog::end() counts
    std::function<void(Time asked, const ReadProgress&)> on_read;
    std::function<void()> on_end;
  };

  RouteRequests(Network& network, RouteState& state, RequestCounts& counts, Hooks hooks)
      : network_(network), log_(state.requests), counts_(counts), hooks_(std::move(hooks)) {}

  // Carries out one step of the plan.
  void ask(const Ask& ask, const std::optional<Url>& url, const Headers& headers, bool only_passes_overtake,
           Time now);
  void note_new_listener();
  // Leaves the route as if it had never been asked.
  void abandon_all();

  int in_flight() const { return static_cast<int>(calls_.size()); }
  // Local ports; nothing while no request is open.
  std::optional<uint16_t> oldest_port() const;
  std::optional<uint16_t> youngest_port() const;

 private:
  void finish(Time asked, Outcome outcome, bool only_passes_overtake);
  void close_ended();

  Network& network_;
  RequestLog& log_;
  RequestCounts& counts_;
  Hooks hooks_;
  std::map<Time, Call> calls_;  // by the time at which each was made
};

}  // namespace stillalive
