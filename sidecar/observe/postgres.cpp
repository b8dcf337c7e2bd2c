#include "observe/postgres.hpp"

#include <poll.h>

#include "base/libpq.hpp"
#include "base/text.hpp"
#include "io/address.hpp"

namespace stillalive {
namespace {

// The server is up: a wrong login or database name, no right to ask, or no connection left. The last three
// are PgBouncer's words, which come with no code of their own.
constexpr std::array<std::string_view, 8> refusals{" 28P01:",  " 28000:",
                                                   " 3D000:",  " 42501:",
                                                   " 53300:",  "authentication failed",
                                                   "no such ", "no more connections"};

}  // namespace

bool PostgresSession::wait(short events) {
  // The socket can change from one call to the next, so it is asked for each time.
  pollfd socket{.fd = libpq().PQsocket(connection_), .events = events};
  const OwnSockets::Ports ports{Address::local_to(socket.fd).port(), 0};
  if (!claim_ || claim_->ports() != ports) claim_.emplace(own_sockets_, ports);
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
  return socket.fd >= 0 && left > 0ms && ::poll(&socket, 1, static_cast<int>(left.count())) != 0;
}

bool PostgresSession::connect() {
  disconnect();
  const Libpq& pq = libpq();
  const std::array<const char*, 3> keys{"dbname", "fallback_application_name", nullptr};
  const std::array<const char*, 3> values{url_.c_str(), "stillalive", nullptr};
  connection_ = pq.PQconnectStartParams(keys.data(), values.data(), 1);
  ++connections_made_;
  if (pq.PQstatus(connection_) == CONNECTION_BAD) return false;
  pq.PQsetErrorVerbosity(connection_, PQERRORS_VERBOSE);  // the only way to the code of a failed login
  pq.PQsetNoticeProcessor(connection_, [](void*, const char*) {}, nullptr);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = pq.PQconnectPoll(connection_)) {
    if (step == PGRES_POLLING_FAILED || !wait(step == PGRES_POLLING_READING ? POLLIN : POLLOUT)) return false;
  }
  return pq.PQsetnonblocking(connection_, 1) == 0;
}

std::optional<bool> PostgresSession::ask_if_replica() {
  const Libpq& pq = libpq();
  // In the query, because PgBouncer rejects it as a start-up option.
  const auto query =
      fmt::format("SET LOCAL statement_timeout = {}; SELECT pg_is_in_recovery()", allowed_ / 1ms);
  if (pq.PQsendQuery(connection_, query.c_str()) == 0) return std::nullopt;
  for (int unsent = 0; (unsent = pq.PQflush(connection_)) != 0;) {
    if (unsent < 0 || !wait(POLLOUT)) return std::nullopt;
  }
  std::optional<bool> is_replica;
  for (;;) {
    while (pq.PQisBusy(connection_) != 0) {
      if (!wait(POLLIN) || pq.PQconsumeInput(connection_) == 0) return std::nullopt;
    }
    PGresult* result = pq.PQgetResult(connection_);
    if (result == nullptr) return is_replica;
    if (pq.PQresultStatus(result) == PGRES_TUPLES_OK && pq.PQntuples(result) == 1) {
      const char* value = pq.PQgetvalue(result, 0, 0);
      is_replica = value != nullptr && *value == 't';
    }
    pq.PQclear(result);
  }
}

DatabaseReport PostgresSession::explain_failure() const {
  if (Clock::now() >= deadline_)
    return {DatabaseHealth::down, fmt::format("no answer within {}", describe(allowed_))};
  std::string_view message = libpq().PQerrorMessage(connection_);
  const bool refused =
      libpq().PQconnectionNeedsPassword(connection_) != 0 ||
      std::ranges::any_of(refusals, [&](auto text) { return message.find(text) != message.npos; });
  return {refused ? DatabaseHealth::refusing : DatabaseHealth::down,
          printable(trim(take_until(message, '\n')), 300)};
}

DatabaseReport PostgresSession::check(Duration deadline) {
  allowed_ = deadline;
  deadline_ = Clock::now() + deadline;
  auto is_replica = connection_ != nullptr ? ask_if_replica() : std::nullopt;
  // A kept connection may merely have been closed while idle.
  if (!is_replica && Clock::now() < deadline_ && connect()) is_replica = ask_if_replica();

  DatabaseReport report{DatabaseHealth::up, "the query succeeded"};
  if (!is_replica) report = explain_failure();
  if (is_replica == true && must_be_writable_)
    report = {DatabaseHealth::down, "it is a replica, and database.writable is set"};
  // After a failover the name leads elsewhere, which only a new connection finds out.
  if (report.health != DatabaseHealth::up) disconnect();
  return report;
}

void PostgresSession::disconnect() {
  if (connection_ != nullptr) libpq().PQfinish(std::exchange(connection_, nullptr));
  claim_.reset();
}

}  // namespace stillalive
