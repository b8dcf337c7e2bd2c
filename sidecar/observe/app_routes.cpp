#include "observe/app_routes.hpp"

namespace stillalive {

AppRoutes::AppRoutes(Network& network, RequestCounts& health_counts,
                     std::function<void(const Answer&)> on_health_answer, std::function<void()> on_news)
    : health_(network, health_counts,
              [this, on_health_answer = std::move(on_health_answer), on_news](const Outcome& outcome) {
                health_answer_ = outcome.answer;
                if (shares_route()) on_liveness_outcome(outcome);
                on_health_answer(outcome.answer);
                on_news();
              }),
      liveness_(network, liveness_counts_, [this, on_news = std::move(on_news)](const Outcome& outcome) {
        on_liveness_outcome(outcome);
        on_news();
      }) {}

void AppRoutes::configure(std::shared_ptr<const Settings> settings) {
  const auto before = std::exchange(settings_, std::move(settings));
  if (!before) return;
  // The requests under way stay if they can: a hung app's clocks run from them.
  const Url& url = *settings_->app_url;
  if (before->app_url->server != url.server || before->app_url->scheme != url.scheme) begin_afresh();
  if (before->liveness_url != settings_->liveness_url ||
      before->limits.ladder() != settings_->limits.ladder()) {
    liveness_.abandon_all();
    acceptance_ = {};
  }
  health_.ask_again_soon();
  liveness_.ask_again_soon();
}

void AppRoutes::begin_afresh() {
  for (auto* answer : {&health_answer_, &liveness_answer_}) {
    if (*answer && (*answer)->kind != Answer::Kind::pass) answer->reset();
  }
  health_.abandon_all();
  liveness_.abandon_all();
  acceptance_ = {};
  closes_on_canary_ = false;
}

void AppRoutes::ask(const Plan& plan, Time now) {
  const Settings& settings = *settings_;
  const bool ladder = settings.limits.ladder();
  if (plan.health.now) {
    // The kernel completes a connection for a hung app too. So off the ladder, once an app has shown that it
    // closes on a canary, that is the question put to it.
    const bool as_canary = !ladder && settings.app_url->scheme == Scheme::tcp && closes_on_canary_;
    health_.ask({.kind = as_canary ? Request::Kind::canary : Request::Kind::probe,
                 .url = *settings.app_url,
                 .headers = settings.app_headers},
                plan.health.in_place_of, shares_route(), now);
  }
  if (plan.liveness.now) {
    liveness_.ask({.url = *settings.liveness_url, .headers = settings.liveness_headers},
                  plan.liveness.in_place_of, ladder, now);
  }
}

void AppRoutes::on_liveness_outcome(const Outcome& outcome) {
  const Answer& answer = outcome.answer;
  if (settings_->limits.ladder() && liveness_url().scheme == Scheme::tcp &&
      answer.kind == Answer::Kind::pass) {
    acceptance_.add({Clock::now() - answer.took, outcome.local_port});
  } else {
    liveness_answer_ = answer;
  }
}

// Without sock_diag, a completed connect is a pass.
void AppRoutes::check_acceptance(SocketWatch& sockets, Time now) {
  const auto queued = sockets.queued_on(liveness_url().server.port).value_or(std::vector<uint16_t>{});
  if (auto answer = acceptance_.check(queued, now)) liveness_answer_ = std::move(answer);
}

std::optional<Duration> AppRoutes::liveness_waited(Time now) const {
  return std::max(liveness_requests().log().waited(now), acceptance_.waited());
}

void AppRoutes::take_news(Observation& seen, Time now) {
  seen.health = {std::exchange(health_answer_, std::nullopt), health_.log().waited(now),
                 settings_->limits.ladder() && settings_->app_url->scheme == Scheme::tcp};
  seen.liveness = {std::exchange(liveness_answer_, std::nullopt), liveness_waited(now)};
}

void AppRoutes::write(Logbook& log, Time now) const {
  const auto log_of = [this](const RouteRequests& requests) {
    RequestLog result = requests.log();
    result.youngest_is_queued = std::ranges::count(queued_, requests.youngest_port()) > 0;
    return result;
  };
  log.health = log_of(health_);
  log.liveness = log_of(liveness_);
  log.liveness_waited = liveness_waited(now);
  const auto unaccepted = acceptance_.oldest();
  log.unaccepted_since = unaccepted ? std::optional(unaccepted->asked) : std::nullopt;
  log.acceptance_checked = acceptance_.checked();
}

std::optional<uint16_t> AppRoutes::late_port(Time now) const {
  const Limits& limits = settings_->limits;
  if (!limits.ladder())
    return health_.log().waited(now) >= limits.late_after() ? health_.oldest_port() : std::nullopt;
  if (liveness_waited(now) < limits.prompt_within()) return std::nullopt;
  const auto unaccepted = acceptance_.oldest();
  return unaccepted ? unaccepted->local_port : liveness_requests().oldest_port();
}

}  // namespace stillalive
