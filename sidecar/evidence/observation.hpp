#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// One TCP socket in the pod. The kernel counts a FIN as a byte, but these byte counts do not.
struct Socket {
  enum class Role : uint8_t {
    client,       // the app's end of a client's connection to app.url's port
    own,          // the app's end of a connection from the sidecar, or of a redirected probe
    dependency,   // outbound, to a dependency port
    outbound,     // to any other port outside the pod
    side_client,  // like `client`, but on one of app.ports
    inner_call,   // outbound, to another part of the app within the pod
  };
  // half_closed: only the other end has closed it (CLOSE_WAIT).
  enum class Phase : uint8_t { connecting, open, half_closed, closing };

  uint64_t id = 0;
  Role role{};
  Phase phase = Phase::open;
  bool queued = false;  // in the accept queue of app.url's port
  uint64_t received = 0;
  uint64_t written = 0;
  uint32_t unread = 0;
  uint32_t unacknowledged = 0;  // written, and not yet confirmed by the other end
  uint32_t unsent = 0;
  Duration since_sent{}, since_received{}, since_acknowledged{};
  uint16_t port = 0;          // the server's; 0 where the kernel no longer reports it
  uint32_t service = 0;       // of an outbound socket: a hash of the server's address and port
  bool no_handshake = false;  // of an outbound socket: it closed without ever being connected
  bool keepalive = false;     // the kernel's keepalive timer runs
  uint32_t exchanges = 0;     // of a client: packets of data in or out, whichever are fewer

  uint64_t read() const { return received - unread; }
  bool is_client() const { return role == Role::client || role == Role::side_client; }
  bool calls_a_service() const { return role == Role::dependency || role == Role::outbound; }
  bool is_call() const { return calls_a_service() || role == Role::inner_call; }
  // It has unread data, or has received data since it last sent any.
  bool holds_request() const {
    return unread > 0 || (received > 0 && (written == 0 || since_received < since_sent));
  }
  // Much unread data on a connection that the app has read from is an upload, which it may read slowly.
  bool awaits_reading() const { return unread > 0 && (read() == 0 || unread < 8192); }
};

// Whether an outbound socket is connecting, or waits for a reply. A wait that began more than `since_answer`
// ago does not count: the app has answered since then, so that wait does not block it.
bool awaits_reply(const Socket& socket, Duration since_answer);

// The accept queue of a listener behind the app's front end, such as PHP-FPM's behind nginx.
struct InnerQueue {
  uint64_t id = 0;
  std::vector<uint64_t> callers;  // an id for each queued connection; 0 where the caller has closed it
};

// One dump of the pod's sockets, from sock_diag.
struct SocketSample {
  std::vector<Socket> open;
  // The kernel's close reports since the last sample, with final counts. Absent where it makes none.
  std::optional<std::vector<Socket>> closed;
  // The accept queue's length before and after the dump, so that an arrival is not mistaken for an accept.
  uint32_t queue_before = 0, queue_after = 0;
  bool request_queued = false;  // the sidecar's oldest request is late, and has not been accepted
  bool deaf = false;            // the sidecar was not subscribed to close reports, so `closed` is empty
  std::vector<InnerQueue> inner_queues;
  // Since the app last closed a client's connection. TIME_WAIT shows that for the time before sampling began.
  std::optional<Duration> since_client_closed;

  std::span<const Socket> closed_or_none() const { return closed ? *closed : std::span<const Socket>(); }
};

// The listening sockets on app.url's port.
struct Listeners {
  std::vector<uint64_t> ids;
  uint32_t queue_length = 0, queue_limit = 0;
};

struct Answer {
  enum class Kind {
    pass,
    fail,     // an error, or a malformed answer
    dropped,  // the connection ended without an answer
    refused,
    unasked,   // the sidecar could not ask: no descriptor, no route, no DNS
    replaced,  // no pass, from a listener that has since been replaced
  };
  Kind kind{};
  std::string text;  // "HTTP 500"; never text that the app sent
  Duration took{};
  bool from_front_end = false;  // its headers name a proxy such as nginx
  bool is_overload = false;     // HTTP 429 and its like, which count as lateness
  bool is_discarded = false;    // its body could not be read, so the kubelet would have ignored it

  bool is_from_app() const { return kind == Kind::pass || kind == Kind::fail || kind == Kind::dropped; }
};

enum class DatabaseHealth {
  unchecked,
  checking,  // a check has become necessary, and the first has not ended
  up,
  denying,  // up, but it rejects the sidecar: a wrong login, or no connection left
  down,
};

// One scrape of slots_metric, the app's own gauge of requests in flight.
struct SlotReading {
  std::optional<double> in_flight;  // absent if the scrape failed
  int own_requests = 0;             // of the sidecar's, besides the scrape, that the gauge may have counted
  bool multiplexed = false;         // one connection may carry many requests
};

// How the sidecar's requests to one route have fared since the last step.
struct RouteNews {
  std::optional<Answer> answer;
  std::optional<Duration> waited;  // by the oldest request still unanswered
  bool connects_only = false;      // a TCP check, which the kernel answers and not the app
};

// The latest probe of the sidecar's liveness route.
struct LivenessProbe {
  enum class Result : uint8_t { passed, failed, redirected };
  Result result{};
  Duration age{};
};

// What was seen at one step. Answers, readings and probes are those that came since the step before.
struct Observation {
  std::optional<Listeners> listeners;  // absent without sock_diag
  std::optional<SocketSample> sockets;
  bool is_sampling = false;                 // more samples follow, each comparable with the last
  bool lacks_samples = false;               // the last dump failed, or cost too much
  std::optional<uint64_t> failed_connects;  // in the pod so far; read at a pass of the liveness route
  RouteNews health;                         // app.url
  RouteNews liveness;                       // liveness.url, or else app.url
  std::optional<Duration> latency;  // of the last request, or a longer open one; absent until an answer
  bool request_read = false;        // the app has read a request of the sidecar's
  Duration unread_for{};            // how long the app has left a later one unread
  bool canary_answered = false;     // the request that lag.interval adds was answered
  bool multiplexed = false;         // one connection carries many of the clients' requests
  bool process_running = false;
  Duration lag{};
  DatabaseHealth database{};
  std::optional<SlotReading> slots;
  bool is_probed = false;  // the kubelet probes liveness; in observe mode, it would by now
  std::optional<LivenessProbe> probe;
};

}  // namespace stillalive
