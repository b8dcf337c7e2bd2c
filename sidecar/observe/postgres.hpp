#pragma once

#include <optional>
#include <string>
#include <utility>

#include "client/own_sockets.hpp"
#include "report/report.hpp"

struct pg_conn;

namespace stillalive {

// The sidecar's one connection to PostgreSQL.
class PostgresSession {
 public:
  PostgresSession(std::string url, bool must_be_writable, OwnSockets& own_sockets)
      : url_(std::move(url)), must_be_writable_(must_be_writable), own_sockets_(own_sockets) {}
  PostgresSession(const PostgresSession&) = delete;
  PostgresSession& operator=(const PostgresSession&) = delete;
  ~PostgresSession() { disconnect(); }

  // Runs a query, because a pooler accepts logins while its server is down. Returns by the deadline, but for
  // DNS, which libpq does with a blocking call: so give this a thread of its own.
  DatabaseReport check(Duration deadline);
  void disconnect();

  uint64_t take_connections_made() { return std::exchange(connections_made_, 0); }

 private:
  bool connect();
  std::optional<bool> ask_if_replica();
  bool wait(short events);
  DatabaseReport explain_failure() const;

  std::string url_;
  bool must_be_writable_;
  OwnSockets& own_sockets_;
  pg_conn* connection_ = nullptr;
  std::optional<OwnSockets::Claim> claim_;
  Duration allowed_{};
  Time deadline_;
  uint64_t connections_made_ = 0;
};

}  // namespace stillalive
