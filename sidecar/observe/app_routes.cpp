#include "observe/app_routes.hpp"

namespace stillalive {

using Kind = Answer::Kind;

AppRoutes::AppRoutes(Network& network, ObserverState& state, RequestCounts& health_counts,
                     const RouteRequests::Hooks& hooks)
    : state_(state),
      health_(network, state.health, health_counts,
              {[this, also = hooks.on_answer](const Outcome& outcome) {
                 on_health_answer(outcome);
                 also(outcome);
               },
               hooks.on_read, hooks.on_end}),
      liveness_(
          network, state.liveness, liveness_counts_,
          {[this](const Outcome& outcome) { on_liveness_answer(outcome); }, hooks.on_read, hooks.on_end}),
      startup_(network, state.startup, startup_counts_,
               {[this](const Outcome& outcome) {
                  state_.startup_has_passed |=
                      outcome.answer.kind == Kind::pass && outcome.answer.took <= settings_->startup_timeout;
                },
                [](Time, const ReadProgress&) {}, hooks.on_end}) {}

void AppRoutes::configure(std::shared_ptr<const Settings> settings) {
  const auto before = std::exchange(settings_, std::move(settings));
  if (!before) return;
  // Keep the open requests if their route is unchanged, or a reload would restart the clocks of a hang.
  const Url& url = *settings_->app_url;
  const bool is_another_app = before->app_url->server != url.server || before->app_url->scheme != url.scheme;
  if (is_another_app) {
    health_.abandon_all();
    health_answer_.reset();
  }
  if (is_another_app || before->liveness_route() != settings_->liveness_route() ||
      before->shares_requests() != settings_->shares_requests()) {
    liveness_.abandon_all();
    liveness_answer_.reset();
    state_.acceptance = {};
  }
  for (RouteState* route : {&state_.health, &state_.liveness}) {
    if (route->requests.open().empty()) route->requests.ask_again_soon();
  }
}

// An error from the previous listener still counts as a failure of the liveness route, but must not decide
// the state of the new listener.
void AppRoutes::note_new_listener() {
  if (health_answer_ && health_answer_->kind != Kind::pass && health_answer_->kind != Kind::refused)
    health_answer_.reset();
  if (state_.acceptance.oldest() || (liveness_answer_ && liveness_answer_->kind != Kind::pass))
    liveness_answer_ = {Kind::replaced, "its listener was replaced"};
  for (RouteRequests* route : {&health_, &liveness_, &startup_}) route->note_new_listener();
  state_.acceptance = {};
}

void AppRoutes::ask(const Plan& plan, Time now) {
  const Settings& settings = *settings_;
  health_.ask(plan.health, settings.app_url, settings.app_headers, settings.shares_requests(), now);
  liveness_.ask(plan.liveness, settings.liveness_route(), settings.liveness_route_headers(), true, now);
  startup_.ask(plan.startup, settings.startup_url, settings.startup_headers, false, now);
}

void AppRoutes::on_health_answer(const Outcome& outcome) {
  if (settings_->shares_requests()) on_liveness_answer(outcome);
  if (outcome.answer.kind == Kind::replaced) return;
  Answer& answer = health_answer_.emplace(outcome.answer);
  // The kubelet ignores an answer whose body it cannot read, and keeps its last result.
  if (answer.is_discarded) {
    answer.kind = last_health_kind_;
    answer.took = 0s;
  }
  if (answer.kind != Kind::unasked) last_health_kind_ = answer.kind == Kind::pass ? Kind::pass : Kind::fail;
}

void AppRoutes::on_liveness_answer(const Outcome& outcome) {
  const Answer& answer = outcome.answer;
  if (answer.is_discarded) {
    liveness_answer_ = {Kind::pass, answer.text};  // the kubelet would never restart the app for it
  } else if (settings_->liveness_route()->scheme == Scheme::tcp && answer.kind == Kind::pass) {
    state_.acceptance.add({Clock::now() - answer.took, outcome.local_port});
  } else {
    liveness_answer_ = answer;
  }
}

// Without sock_diag, a completed connect is a pass.
void AppRoutes::check_acceptance(SocketWatch& sockets, Time now) {
  const auto queued = sockets.queued_on(settings_->liveness_route()->server.port);
  if (auto answer = state_.acceptance.check(queued, now)) liveness_answer_ = std::move(answer);
}

void AppRoutes::take_news(Observation& seen, Time now) {
  seen.health = {std::exchange(health_answer_, std::nullopt), state_.health.requests.waited(now),
                 settings_->app_url->scheme == Scheme::tcp};
  seen.liveness = {std::exchange(liveness_answer_, std::nullopt), liveness_waited(state_, *settings_, now)};
  if (!seen.health.connects_only) seen.latency = state_.health.requests.latency(now);
  if (seen.latency) seen.latency = std::max(seen.latency, state_.liveness.requests.latency(now));
  seen.unread_for =
      std::max({state_.health.requests.unread_for(now), state_.liveness.requests.unread_for(now),
                state_.acceptance.waited().value_or(0s)});
}

void AppRoutes::update_state() {
  state_.health.youngest_is_queued = std::ranges::count(queued_, health_.youngest_port()) > 0;
  state_.liveness.youngest_is_queued = std::ranges::count(queued_, liveness_.youngest_port()) > 0;
}

std::optional<uint16_t> AppRoutes::late_port(Time now) const {
  if (liveness_waited(state_, *settings_, now) < settings_->limits.prompt_within()) return std::nullopt;
  if (const auto unaccepted = state_.acceptance.oldest()) return unaccepted->local_port;
  return (settings_->shares_requests() ? health_ : liveness_).oldest_port();
}

}  // namespace stillalive
