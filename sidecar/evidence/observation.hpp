#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// One TCP socket in the pod. No count includes a FIN.
struct Socket {
  enum class Role : uint8_t {
    client,       // the app's end of a client's connection to app.url's port
    own,          // the app's end of one of the sidecar's, or of a probe that it redirected
    dependency,   // outbound, to a dependency port
    outbound,     // to any other port outside the pod
    side_client,  // on one of app.ports
    inner_call,   // outbound, to another part of the app within the pod
  };
  enum class Phase : uint8_t {
    connecting,
    open,
    half_closed,
    closing
  };  // half_closed: the other end has left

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
  uint16_t port = 0;  // the one that is called; 0 once the kernel has forgotten it
  // Of an outbound socket: a number that is the same for the same address and port, and whether the other end
  // never took the connection.
  uint32_t service = 0;
  bool no_handshake = false;
  bool keepalive = false;  // the kernel's keepalive timer runs
  uint32_t exchanges = 0;  // of a client: packets of data in or out, whichever are fewer

  uint64_t read() const { return received - unread; }
  bool is_client() const { return role == Role::client || role == Role::side_client; }
  bool calls_a_service() const { return role == Role::dependency || role == Role::outbound; }
  bool is_call() const { return calls_a_service() || role == Role::inner_call; }
  // The other end spoke last.
  bool holds_request() const {
    return unread > 0 || (received > 0 && (written == 0 || since_received < since_sent));
  }
  // Much unread data on a connection that the app has read from is an upload, which it may take at its pace.
  bool awaits_reading() const { return unread > 0 && (read() == 0 || unread < 8192); }
};

// Whether an outbound socket spoke last.
// A wait older than `since_answer` did not stop the app, which has answered since.
bool awaits_reply(const Socket& socket, Duration since_answer);

// The accept queue of a listener behind the app's front end, such as PHP-FPM's behind nginx.
struct InnerQueue {
  uint64_t id = 0;
  std::vector<uint64_t> callers;  // one for each place; 0 where the caller has left
};

struct SocketSample {
  std::vector<Socket> open;
  // Closed since the last sample, with their final counts. Absent where the kernel does not report them.
  std::optional<std::vector<Socket>> closed;
  // The accept queue on either side of the dump, so that an arrival during it cannot pass for movement.
  uint32_t queue_before = 0, queue_after = 0;
  bool request_queued = false;  // our oldest request is late, and has not been accepted
  bool deaf = false;            // nobody was listening for closes, so `closed` is empty
  std::vector<InnerQueue> inner_queues;
  std::optional<Duration> since_client_closed;  // by the app, before sampling began; from TIME_WAIT

  std::span<const Socket> closed_or_none() const { return closed ? *closed : std::span<const Socket>(); }
};

// On app.url's port.
struct Listeners {
  std::vector<uint64_t> ids;
  uint32_t queue_length = 0, queue_limit = 0;
};

struct Answer {
  enum class Kind {
    pass,
    fail,     // an error, or garbage
    dropped,  // the connection ended without an answer
    refused,
    unasked,   // the sidecar's own trouble: no descriptor, no route, no DNS
    replaced,  // no pass, from a listener that has since been replaced
  };
  Kind kind{};
  std::string text;  // "HTTP 500"; never the app's own words
  Duration took{};
  bool from_front_end = false;  // a proxy such as nginx has signed it
  bool is_overload = false;     // HTTP 429 and its like, which count as lateness
  bool is_discarded = false;    // its body could not be read, so the kubelet would have ignored it

  bool is_from_app() const { return kind == Kind::pass || kind == Kind::fail || kind == Kind::dropped; }
};

enum class DatabaseHealth {
  unchecked,
  checking,  // the first check since it came to matter has not ended
  up,
  denying,  // up, but it turns the sidecar away: a wrong login, or no connection left
  down,
};

struct SlotReading {
  std::optional<double> in_flight;  // absent if the scrape failed
  int own_requests = 0;             // of the sidecar's, besides the scrape, that the gauge may have counted
  bool multiplexed = false;         // one connection may carry many requests
};

// What one of the app's routes has done.
struct RouteNews {
  std::optional<Answer> answer;
  std::optional<Duration> waited;  // by the oldest request still unanswered
  bool connects_only = false;      // so the kernel gives the answers, and not the app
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
  bool is_sampling = false;                 // so the next sample can be compared with the last
  bool lacks_samples = false;               // the last dump failed, or cost too much
  std::optional<uint64_t> failed_connects;  // in the pod so far; read at a pass of the liveness route
  RouteNews health;                         // app.url
  RouteNews liveness;                       // liveness.url, or else app.url
  std::optional<Duration> latency;  // of our last requests, at least; absent until app.url has answered one
  bool request_read = false;        // the app has read a request of ours
  Duration unread_for{};            // how long the app has left a later one unread
  bool canary_answered = false;     // or lag.url
  bool multiplexed = false;         // one connection carries many of the clients' requests
  bool process_running = false;
  Duration lag{};
  DatabaseHealth database{};
  std::optional<SlotReading> slots;
  bool is_probed = false;  // for liveness; in observe mode, the kubelet would be probing
  std::optional<LivenessProbe> probe;
};

}  // namespace stillalive
