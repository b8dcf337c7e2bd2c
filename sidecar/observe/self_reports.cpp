#include "observe/self_reports.hpp"

#include <utility>

namespace stillalive {
namespace {

constexpr size_t largest_metrics_page = size_t{16} << 20;

}  // namespace

SelfReports::SelfReports(Network& network, std::function<void(const Answer&)> on_liveness,
                         std::function<void(const SlotReading&)> on_slots)
    : on_slots_(std::move(on_slots)),
      liveness_(network,
                [this, on_liveness = std::move(on_liveness)](const Answer& answer) {
                  liveness_fails_ = answer.kind != Answer::Kind::pass;
                  on_liveness(answer);
                }),
      slots_(network, [this](const Answer& answer) { finish_slots(answer); }) {}

Time SelfReports::poll(const Settings& settings, int own_requests, Time now) {
  const Time liveness_due = settings.liveness_url ? poll_liveness(settings, now) : Time::max();
  own_requests += liveness_.is_waiting() ? 1 : 0;
  return std::min(liveness_due, settings.slots_url ? poll_slots(settings, own_requests, now) : Time::max());
}

Time SelfReports::poll_liveness(const Settings& settings, Time now) {
  const Duration interval =
      std::min(settings.app_interval, settings.limits.period() * (liveness_fails_ ? 1 : 5));
  liveness_.give_up_after(settings.limits.hung_after, now);
  if (liveness_.due(interval) <= now)
    liveness_.start({.url = *settings.liveness_url, .headers = settings.liveness_headers}, now);
  return liveness_.due(interval);
}

Time SelfReports::poll_slots(const Settings& settings, int own_requests, Time now) {
  const Duration interval = std::min(settings.app_interval, settings.limits.stuck_after / 6);
  // Giving up leaves a scrape inside the app, where it would count as a leak. So that takes a long time.
  slots_.give_up_after(settings.limits.stuck_after * 2, now);
  reading_.own_requests = std::max(reading_.own_requests, own_requests);
  if (slots_.due(interval) > now) return slots_.due(interval);
  // A reading is clearest with none of our own requests in it.
  if (own_requests > 0 && slots_.due(interval * 2) > now) return slots_.due(interval * 2);

  gauge_.emplace(settings.slots_metric);
  reading_ = {.own_requests = own_requests,
              .multiplexed = settings.app_url->scheme != Scheme::http || !settings.app_ports.empty()};
  slots_.start({.kind = Request::Kind::fetch,
                .url = *settings.slots_url,
                .body_limit = largest_metrics_page,
                .on_body = [this](std::string_view bytes) { gauge_->feed(bytes); }},
               now);
  return Time::max();
}

void SelfReports::finish_slots(const Answer& answer) {
  const auto value = answer.kind == Answer::Kind::pass ? gauge_->finish() : std::nullopt;
  const bool answered = answer.kind == Answer::Kind::pass || answer.kind == Answer::Kind::fail;
  if (answered && !std::exchange(gauge_is_missing_, !value) && !value) {
    log::warn("liveness.slots_url (" + answer.text +
              ") gives no value for liveness.slots_metric; not looking for leaked slots");
  }
  reading_.in_flight = value;
  on_slots_(reading_);
}

void SelfReports::stop() {
  liveness_.stop();
  slots_.stop();
}

}  // namespace stillalive
