#include "observe/slots.hpp"

#include <utility>

namespace stillalive {
namespace {

constexpr size_t largest_metrics_page = size_t{16} << 20;

}  // namespace

Time SlotWatch::poll(const Settings& settings, int own_requests, Time now) {
  const Duration interval = std::min(settings.app_interval, settings.limits.stuck_after / 6);
  // An abandoned scrape can keep its slot in the app, and would look like a leak. So give up only very late.
  if (scrapes_.is_waiting() && now - scrapes_.began() > settings.limits.stuck_after * 2) scrapes_.stop();
  reading_.own_requests = std::max(reading_.own_requests, own_requests);
  if (scrapes_.due(interval) > now) return scrapes_.due(interval);
  // The gauge counts the sidecar's own requests too, so wait a little for a moment with none open.
  if (own_requests > 0 && scrapes_.due(interval * 2) > now) return scrapes_.due(interval * 2);

  gauge_.emplace(settings.slots_metric);
  reading_ = {.own_requests = own_requests,
              .multiplexed = settings.app_url->scheme != Scheme::http || !settings.app_ports.empty()};
  scrapes_.start({.kind = Request::Kind::fetch,
                  .url = *settings.slots_url,
                  .body_limit = largest_metrics_page,
                  .on_body = [this](std::string_view bytes) { gauge_->feed(bytes); }},
                 now);
  return Time::max();
}

void SlotWatch::finish(const Answer& answer) {
  const auto value = answer.kind == Answer::Kind::pass ? gauge_->finish() : std::nullopt;
  const bool answered = answer.kind == Answer::Kind::pass || answer.kind == Answer::Kind::fail;
  if (answered && !std::exchange(gauge_is_missing_, !value) && !value) {
    log::warn("liveness.slots_url (" + answer.text +
              ") gives no value for liveness.slots_metric; not looking for leaked slots");
  }
  reading_.in_flight = value;
  on_reading_(reading_);
}

}  // namespace stillalive
