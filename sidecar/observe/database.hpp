#pragma once

#include "client/network.hpp"
#include "observe/postgres.hpp"
#include "settings/settings.hpp"

namespace stillalive {

// Notices when a reload changes the database to check. Earlier passes say nothing about the new one.
class CheckedServer {
 public:
  // Returns whether the settings name a different server. Settings without a database are ignored.
  bool update(const Settings& settings);

 private:
  std::optional<std::pair<std::string, bool>> last_;  // DatabaseUrl::server, and database.writable
};

// Schedules the database checks: one at the start, and then only while the result could change a decision.
// With database.writable they never stop, since an app can pass its probes while every write fails.
class DatabaseWatch {
 public:
  DatabaseWatch(Network& network, Counters& counters, std::function<void()> on_change)
      : network_(network), counters_(counters), on_change_(std::move(on_change)) {}

  // Makes a check due at once. Until it ends the last result counts, unless the server has changed.
  void configure(const Settings& settings);

  // Starts a check if one is due, and returns when to call again.
  Time poll(const Settings& settings, bool matters, Time now);
  // From here on, only a check that starts later counts.
  void ask_afresh(Time now) { matters_since_ = now; }

  // For the Observation. While the result does not matter, it gives each pass once, and no failure.
  DatabaseHealth take_health();
  bool is_checking() const { return matters_since_ && (!result_ || result_began_ < *matters_since_); }
  // For /status: nothing without a database, and `unchecked` while no check is recent or possible.
  std::optional<DatabaseReport> report(const Settings& settings, Time now) const;

 private:
  void start(Duration deadline, Time now);
  void finish(DatabaseReport result);

  Network& network_;
  Counters& counters_;
  std::function<void()> on_change_;
  CheckedServer server_;
  std::shared_ptr<PostgresSession> session_;
  std::optional<DatabaseReport> result_;
  std::optional<Time> matters_since_;
  Time began_, result_began_, last_needed_;
  bool thread_running_ = false;  // it may outlive its check, stuck in DNS
  bool awaiting_result_ = false;
  bool has_passed_ = false, pass_is_news_ = false;
};

}  // namespace stillalive
