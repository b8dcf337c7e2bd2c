#include "observe/postgres.hpp"

#include <poll.h>

#include <deque>
#include <optional>

#include "base/libpq.hpp"
#include "base/text.hpp"
#include "client/network.hpp"

namespace stillalive {
namespace {

constexpr size_t most_links = 4;
constexpr size_t most_addresses = 16;  // of one name

// Classifies an error of libpq that contains `sign`. `phrase` replaces it where it could reveal a secret.
struct KnownError {
  enum class Means {
    denial,  // the server is up
    set_up,  // the sidecar lacks a file or setting, unless the check has passed before
    outage,
  };
  std::string_view sign, phrase;
  Means means;
};

constexpr auto known_errors = [] {
  using enum KnownError::Means;
  return std::to_array<KnownError>({
      {" 28P01:", "password authentication failed", denial},
      {" 28000:", "the login is not allowed", denial},
      {" 3D000:", "no such database", denial},
      {" 42501:", "permission denied", denial},
      {" 53300:", "no connection slots are left", denial},
      {" 42704:", "the server does not know one of the URL's options", denial},
      {"no password supplied", "no password supplied", denial},
      // PgBouncer's words, which come with no code of their own.
      {"authentication failed", "authentication failed", denial},
      {"no such ", "no such user or database", denial},
      {"no more connections", "no connection slots are left", denial},
      {"certificate", "a TLS certificate is missing or not trusted", set_up},
      {"does not support SSL", "the server does not offer TLS", set_up},
      {"channel binding", "the server does not offer channel binding", set_up},
      {"local user", "the URL names no user", set_up},
      {"for connection option", "an option of the URL has a bad value", set_up},
      {"Connection refused", "connection refused", outage},
      {"the database system is", "the server is starting or stopping", outage},
      {"read-only", "no host suits target_session_attrs", outage},
      {"hot standby mode", "no host suits target_session_attrs", outage},
      {"", "the connection or the query failed", outage},
  });
}();

// A connection string for each address of the host. libpq still checks the certificate against the name.
std::deque<std::string> split_by_address(const DatabaseUrl::Host& host) {
  if (host.name.empty()) return {host.options};
  std::deque<std::string> addresses;
  for (const std::string& ip : resolve(host.name)) {
    if (addresses.size() < most_addresses)
      addresses.push_back(fmt::format("{} hostaddr={}", host.options, ip));
  }
  return addresses;
}

}  // namespace

// One connection to one address, which logs in and runs the query without blocking.
class PostgresSession::Link {
 public:
  Link(const std::string& options, OwnSockets& own_sockets)
      : connection_(pq_.PQconnectStart(options.c_str())), own_sockets_(own_sockets) {
    claim_socket();
    if (pq_.PQstatus(connection_) == CONNECTION_BAD) return;
    pq_.PQsetErrorVerbosity(connection_, PQERRORS_VERBOSE);  // the only way to the code of a failed login
    pq_.PQsetNoticeProcessor(connection_, [](void*, const char*) {}, nullptr);
    awaits_ = POLLOUT;
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { pq_.PQfinish(connection_); }

  bool is_over() const { return awaits_ == 0; }
  std::string_view error() const { return pq_.PQerrorMessage(connection_); }
  // Nothing if the query failed. Otherwise why the server takes no writes, which is empty if it does.
  const std::optional<std::string>& answer() const { return answer_; }

  // The socket can change from one call to the next, so it is asked for each time.
  pollfd awaited() const { return {.fd = pq_.PQsocket(connection_), .events = static_cast<short>(awaits_)}; }

  void advance(Duration allowed) {
    if (logged_in_) {
      awaits_ = read_answer();
      return;
    }
    const auto step = pq_.PQconnectPoll(connection_);
    claim_socket();
    awaits_ = step == PGRES_POLLING_READING ? POLLIN : step == PGRES_POLLING_WRITING ? POLLOUT : 0;
    logged_in_ = step == PGRES_POLLING_OK && pq_.PQsetnonblocking(connection_, 1) == 0;
    if (logged_in_) ask(allowed);
  }

  void ask(Duration allowed) {
    answer_.reset();
    // The limit is in the query, because PgBouncer rejects it as a start-up option.
    const auto query = fmt::format(
        "SET LOCAL statement_timeout = {}; SELECT CASE WHEN pg_is_in_recovery() THEN 'r' "
        "WHEN current_setting('transaction_read_only') = 'on' THEN 'o' ELSE 'w' END",
        allowed / 1ms);
    awaits_ = pq_.PQsendQuery(connection_, query.c_str()) == 0 ? 0 : POLLOUT;
  }

 private:
  // After each call that may connect: libpq does so again without TLS, if a login with TLS fails.
  void claim_socket() {
    const OwnSockets::Ports ports{local_port_of(pq_.PQsocket(connection_)), 0};
    if (ports.local != 0 && (!claim_ || claim_->ports() != ports)) claim_.emplace(own_sockets_, ports);
  }

  // Returns the events to wait for.
  int read_answer() {
    const int unsent = pq_.PQflush(connection_);
    if (unsent > 0) return POLLOUT;
    if (unsent < 0 || pq_.PQconsumeInput(connection_) == 0) {
      answer_.reset();
      return 0;
    }
    while (pq_.PQisBusy(connection_) == 0) {
      PGresult* result = pq_.PQgetResult(connection_);
      if (result == nullptr) return 0;
      if (pq_.PQresultStatus(result) == PGRES_TUPLES_OK && pq_.PQntuples(result) == 1) {
        const char* value = pq_.PQgetvalue(result, 0, 0);
        const char kind = value == nullptr ? 'w' : *value;
        answer_ = kind == 'r' ? "a replica" : kind == 'o' ? "read-only" : "";
      }
      pq_.PQclear(result);
    }
    return POLLIN;
  }

  const Libpq& pq_ = libpq();
  PGconn* connection_;
  OwnSockets& own_sockets_;
  std::optional<OwnSockets::Claim> claim_;
  int awaits_ = 0;  // poll events
  bool logged_in_ = false;
  std::optional<std::string> answer_;
};

PostgresSession::PostgresSession(DatabaseUrl url, bool must_be_writable, OwnSockets& own_sockets)
    : url_(std::move(url)), must_be_writable_(must_be_writable), own_sockets_(own_sockets) {}

PostgresSession::~PostgresSession() = default;

void PostgresSession::disconnect() { kept_.reset(); }

DatabaseReport PostgresSession::judge(const Link& link) const {
  if (const auto& obstacle = link.answer()) {
    if (obstacle->empty() || !must_be_writable_) return {DatabaseHealth::up, "the query succeeded"};
    return {DatabaseHealth::down, fmt::format("it is {}, and database.writable is set", *obstacle)};
  }
  std::string_view error = link.error();
  const KnownError& known = *std::ranges::find_if(
      known_errors, [&](const auto& row) { return error.find(row.sign) != error.npos; });
  const bool is_up =
      known.means == KnownError::Means::denial || (known.means == KnownError::Means::set_up && !has_passed_);
  return {is_up ? DatabaseHealth::denying : DatabaseHealth::down,
          url_.is_quotable ? printable(trim(take_until(error, '\n')), 300) : std::string(known.phrase)};
}

// libpq would wait for a silent address without end. Here the next is tried after a head start, while the
// earlier ones go on, and the first to pass wins. The last starts with a quarter of the time left, or more.
DatabaseReport PostgresSession::check(Duration allowed) {
  const Time deadline = Clock::now() + allowed;
  const Duration time_per_host = allowed / std::ssize(url_.hosts) / 2;
  Duration head_start = time_per_host / 2;
  std::vector<std::unique_ptr<Link>> links;
  // A failure on the kept connection does not count, and a new one is tried: it may have been closed while
  // idle, and after a failover the name leads to another server.
  const Link* reused = kept_.get();
  if (kept_) links.emplace_back(std::move(kept_))->ask(allowed);
  Time next_start = Clock::now() + head_start;
  auto next_host = url_.hosts.begin();
  std::deque<std::string> addresses;  // of the current host, not yet tried
  DatabaseReport failure{DatabaseHealth::down, "the host's name does not resolve"};

  for (Time now = Clock::now(); now < deadline; now = Clock::now()) {
    const bool has_more = !addresses.empty() || next_host != url_.hosts.end();
    const bool next_is_due = has_more && (links.empty() || now >= next_start);
    if (const auto over = std::ranges::find_if(links, &Link::is_over); over != links.end()) {
      DatabaseReport report = judge(**over);
      if (report.health == DatabaseHealth::up) {
        kept_ = std::move(*over);
        has_passed_ = true;
        return report;
      }
      if (over->get() == reused) {
        reused = nullptr;
      } else if (failure.health != DatabaseHealth::denying) {
        failure = std::move(report);
      }
      links.erase(over);
      next_start = now;
    } else if (next_is_due && addresses.empty()) {
      addresses = split_by_address(*next_host++);
      if (!addresses.empty()) head_start = time_per_host / std::ssize(addresses);
    } else if (next_is_due) {
      if (links.size() == most_links) {
        links.erase(links.begin());
        reused = nullptr;
      }
      links.push_back(std::make_unique<Link>(addresses.front(), own_sockets_));
      addresses.pop_front();
      ++connections_made_;
      next_start = now + head_start;
    } else if (links.empty()) {
      return failure;
    } else {
      advance(links, (has_more ? std::min(next_start, deadline) : deadline) - now, allowed);
    }
  }
  if (failure.health == DatabaseHealth::denying) return failure;
  return {DatabaseHealth::down, fmt::format("no answer within {}", describe(allowed))};
}

void PostgresSession::advance(const std::vector<std::unique_ptr<Link>>& links, Duration wait,
                              Duration allowed) {
  std::vector<pollfd> sockets;
  sockets.reserve(links.size());
  for (const auto& link : links) sockets.push_back(link->awaited());
  ::poll(sockets.data(), sockets.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait) / 1ms));
  for (size_t i = 0; i < links.size(); ++i) {
    if (sockets[i].revents != 0) links[i]->advance(allowed);
  }
}

}  // namespace stillalive
