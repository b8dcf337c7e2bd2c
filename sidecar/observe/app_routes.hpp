#pragma once

#include "observe/route_requests.hpp"
#include "observe/sockets.hpp"

namespace stillalive {

// The requests to the app's readiness, liveness and startup routes.
class AppRoutes {
 public:
  // on_answer is called for app.url only, on_read for the liveness route too, and on_end for all three.
  AppRoutes(Network& network, ObserverState& state, RequestCounts& health_counts,
            const RouteRequests::Hooks& hooks);

  void configure(std::shared_ptr<const Settings> settings);
  void note_new_listener();

  void ask(const Plan& plan, Time now);
  void check_acceptance(SocketWatch& sockets, Time now);
  // The local ports of the connections in the app's accept queue; none if it has several queues.
  void note_queued(std::vector<uint16_t> ports) { queued_ = std::move(ports); }

  void take_news(Observation& seen, Time now);
  void update_state();
  // The local port of the oldest request to the liveness route, once that is late.
  std::optional<uint16_t> late_port(Time now) const;
  int in_flight() const { return health_.in_flight() + liveness_.in_flight(); }

 private:
  void on_health_answer(const Outcome& outcome);
  void on_liveness_answer(const Outcome& outcome);

  ObserverState& state_;
  std::shared_ptr<const Settings> settings_;
  RequestCounts liveness_counts_, startup_counts_;  // not exported: the metrics cover app.url only
  RouteRequests health_, liveness_, startup_;
  std::optional<Answer> health_answer_, liveness_answer_;
  Answer::Kind last_health_kind_ = Answer::Kind::fail;
  std::vector<uint16_t> queued_;
};

}  // namespace stillalive
