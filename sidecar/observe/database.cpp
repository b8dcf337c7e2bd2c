#include "observe/database.hpp"

#include <fcntl.h>

#include "base/file.hpp"
#include "base/format.hpp"

namespace stillalive {
namespace {

// Below hung_after, so that an outage is known before the app could be declared hung.
Duration deadline_for(const Settings& settings) {
  return std::min<Duration>(3s, settings.limits.hung_after / 2);
}

}  // namespace

bool CheckedServer::update(const Settings& settings) {
  if (!settings.database) return false;
  const auto before = std::exchange(last_, std::pair(settings.database->server, settings.database_writable));
  return before && before != last_;
}

void DatabaseWatch::configure(const Settings& settings) {
  session_ = settings.database ? std::make_shared<PostgresSession>(
                                     *settings.database, settings.database_writable, network_.own_sockets)
                               : nullptr;
  began_ = {};
  awaiting_result_ = false;
  const bool is_another_server = server_.update(settings);
  if (is_another_server) has_passed_ = pass_is_news_ = false;
  if (is_another_server || !session_) {
    result_.reset();
    matters_since_.reset();
  }
}

Time DatabaseWatch::poll(const Settings& settings, bool matters, Time now) {
  if (!session_ || !matters) matters_since_.reset();
  if (!session_) return Time::max();
  if (matters) matters_since_ = matters_since_.value_or(now);
  const bool is_needed = matters || settings.database_writable;
  if (is_needed) last_needed_ = now;
  const Duration deadline = deadline_for(settings);
  const Time overdue = began_ + deadline + 100ms;
  if (awaiting_result_ && now < overdue) return overdue;
  if (awaiting_result_) {
    finish({DatabaseHealth::down,
            fmt::format("no answer within {}; the name may not resolve", describe(deadline))});
    return now;
  }
  // Disconnect only after a delay, or an app whose latency hovers at the budget would cause a login a second.
  if (!thread_running_ && now - last_needed_ > std::min<Duration>(2s, settings.database_interval))
    session_->disconnect();

  Time due = Time::max();
  // A failed check proves an outage only if one has passed before, so keep trying, slowly, until one does.
  if (!has_passed_ && (!result_ || result_->health == DatabaseHealth::down))
    due = began_ + settings.database_interval * 12;
  if (is_needed) due = began_ + settings.database_interval;
  if (is_checking()) due = std::min(due, began_ + 100ms);
  if (began_ != Time() && due > now) return due;
  start(deadline, now);
  return now + (awaiting_result_ ? deadline : settings.limits.period());
}

void DatabaseWatch::start(Duration deadline, Time now) {
  // Running out of descriptors would look like an outage.
  if (!Descriptor(::open("/", O_PATH | O_CLOEXEC))) return;
  began_ = now;
  awaiting_result_ = true;
  if (thread_running_) return;
  const auto result = std::make_shared<DatabaseReport>();
  const auto check = [session = session_, result, deadline] { *result = session->check(deadline); };
  awaiting_result_ = thread_running_ =
      network_.loop.in_background(check, [this, session = session_, result, now] {
        thread_running_ = false;
        counters_.database_connections += session->take_connections_made();
        if (session == session_ && awaiting_result_ && began_ == now) {
          finish(*result);
        } else if (std::exchange(awaiting_result_, false)) {
          began_ = {};  // a check was waiting for the thread
        }
        on_change_();
      });
}

void DatabaseWatch::finish(DatabaseReport result) {
  const DatabaseHealth before = result_ ? result_->health : DatabaseHealth::up;
  if (result.health == DatabaseHealth::up) {
    if (before != DatabaseHealth::up) log::info("database: up");
    has_passed_ = pass_is_news_ = true;
  } else if (result.health != before) {
    const bool is_outage = result.health == DatabaseHealth::down;
    log::warn(fmt::format("database: {}: {}{}", is_outage ? "down" : "up, but it refuses the sidecar",
                          result.message,
                          is_outage && has_passed_ ? "" : "; this check does not excuse the app"));
  }
  result_ = std::move(result);
  result_began_ = began_;
  awaiting_result_ = false;
}

DatabaseHealth DatabaseWatch::take_health() {
  const bool passed = std::exchange(pass_is_news_, false);
  if (!matters_since_) return passed ? DatabaseHealth::up : DatabaseHealth::unchecked;
  // While a new check runs, an outage found in the last ten seconds still counts.
  if (is_checking() &&
      !(result_ && result_->health == DatabaseHealth::down && *matters_since_ - result_began_ < 10s)) {
    pass_is_news_ = passed;
    return DatabaseHealth::checking;
  }
  return result_->health;
}

std::optional<DatabaseReport> DatabaseWatch::report(const Settings& settings, Time now) const {
  if (!settings.database_problem.empty())
    return DatabaseReport{DatabaseHealth::unchecked, "the check is off: " + settings.database_problem};
  if (!session_) return std::nullopt;
  const bool fresh = result_ && now - result_began_ < settings.database_interval + deadline_for(settings) * 2;
  return fresh ? *result_ : DatabaseReport{DatabaseHealth::unchecked, "no check is needed now"};
}

}  // namespace stillalive
