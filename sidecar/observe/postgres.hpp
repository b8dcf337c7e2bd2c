#pragma once

#include <memory>
#include <utility>

#include "client/own_sockets.hpp"
#include "report/report.hpp"
#include "settings/database_url.hpp"

namespace stillalive {

// The sidecar's check of PostgreSQL, and the one connection that it keeps between checks.
class PostgresSession {
 public:
  PostgresSession(DatabaseUrl url, bool must_be_writable, OwnSockets& own_sockets);
  ~PostgresSession();

  // Runs a query, because a pooler accepts logins while its server is down. Returns within `allowed` unless
  // DNS blocks, so call it on a thread of its own.
  DatabaseReport check(Duration allowed);
  void disconnect();

  uint64_t take_connections_made() { return std::exchange(connections_made_, 0); }

 private:
  class Link;

  static void advance(const std::vector<std::unique_ptr<Link>>& links, Duration wait, Duration allowed);
  DatabaseReport judge(const Link& link) const;

  DatabaseUrl url_;
  bool must_be_writable_;
  OwnSockets& own_sockets_;
  std::unique_ptr<Link> kept_;
  bool has_passed_ = false;
  uint64_t connections_made_ = 0;
};

}  // namespace stillalive
