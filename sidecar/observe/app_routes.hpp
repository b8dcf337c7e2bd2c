#pragma once

#include "observe/acceptance.hpp"
#include "observe/route_requests.hpp"
#include "observe/sockets.hpp"

namespace stillalive {

// The requests to app.url and to liveness.url. On the ladder, app.url is also the liveness route if there is
// no other.
class AppRoutes {
 public:
  AppRoutes(Network& network, RequestCounts& health_counts,
            std::function<void(const Answer&)> on_health_answer, std::function<void()> on_news);

  void configure(std::shared_ptr<const Settings> settings);
  // For a new app: what was asked of the old one says nothing about it.
  void begin_afresh();

  void ask(const Plan& plan, Time now);
  void check_acceptance(SocketWatch& sockets, Time now);
  void note_canary_closed() { closes_on_canary_ = true; }
  // The local ports that wait in the app's one accept queue.
  void note_queued(std::vector<uint16_t> ports) { queued_ = std::move(ports); }

  void take_news(Observation& seen, Time now);
  void write(Logbook& log, Time now) const;
  // Of the oldest request to the route that decides, once it is late.
  std::optional<uint16_t> late_port(Time now) const;
  int in_flight() const { return health_.in_flight() + liveness_.in_flight(); }

 private:
  bool shares_route() const { return settings_->limits.ladder() && !settings_->liveness_url; }
  const Url& liveness_url() const {
    return settings_->liveness_url ? *settings_->liveness_url : *settings_->app_url;
  }
  const RouteRequests& liveness_requests() const { return shares_route() ? health_ : liveness_; }
  std::optional<Duration> liveness_waited(Time now) const;
  void on_liveness_outcome(const Outcome& outcome);

  std::shared_ptr<const Settings> settings_;
  RequestCounts liveness_counts_;
  RouteRequests health_, liveness_;
  Acceptance acceptance_;
  std::optional<Answer> health_answer_, liveness_answer_;
  std::vector<uint16_t> queued_;
  bool closes_on_canary_ = false;
};

}  // namespace stillalive
