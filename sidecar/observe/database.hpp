#pragma once

#include "client/network.hpp"
#include "observe/postgres.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// When to check the database: once at the start, and then only while the answer matters.
class DatabaseWatch {
 public:
  DatabaseWatch(Network& network, Counters& counters, std::function<void()> on_change)
      : network_(network), counters_(counters), on_change_(std::move(on_change)) {}

  // Forgets all that was known of the database before.
  void configure(const Settings& settings);

  // Starts what is due, and returns when more will be.
  Time poll(const Settings& settings, bool matters, Time now);
  // From here on, only a check that starts later counts.
  void ask_afresh(Time now) { matters_since_ = now; }

  // For the rule.
  DatabaseHealth take_health();
  bool is_checking() const { return matters_since_ && (!result_ || result_began_ < *matters_since_); }
  // For people: nothing without a database, and `unchecked` while no check is fresh or possible.
  std::optional<DatabaseReport> report(const Settings& settings, Time now) const;

 private:
  void start(Duration deadline, Time now);
  void finish(DatabaseReport result);

  Network& network_;
  Counters& counters_;
  std::function<void()> on_change_;
  std::shared_ptr<PostgresSession> session_;
  std::optional<DatabaseReport> result_;
  std::optional<Time> matters_since_;
  Time began_, result_began_, last_mattered_;
  bool thread_running_ = false;  // it may outlive its check, stuck in DNS
  bool awaiting_result_ = false;
  bool has_passed_ = false, pass_is_news_ = false;
};

}  // namespace stillalive
