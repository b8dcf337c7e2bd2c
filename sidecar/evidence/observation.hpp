#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// One TCP socket in the pod. No count includes a FIN.
struct Socket {
  enum class Role : uint8_t {
    client,       // the app's end of a client's connection to app.url's port
    own,          // the app's end of one of the sidecar's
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
  // Of an outbound socket: the port that it calls (0 once the kernel has forgotten), a number that is the
  // same for the same address and port, and whether the other end never took the connection.
  uint16_t port = 0;
  uint32_t service = 0;
  bool no_handshake = false;
  bool keepalive = false;  // the kernel's keepalive timer runs
  uint32_t exchanges = 0;  // of a client: packets of data in or out, whichever are fewer

  uint64_t read() const { return received - unread; }
  bool is_client() const { return role == Role::client || role == Role::side_client; }
};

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
    unasked,  // the sidecar's own trouble: no descriptor, no route, no DNS
  };
  Kind kind{};
  std::string text;  // "HTTP 500"; never the app's own words
  Duration took{};
  bool from_front_end = false;  // a proxy such as nginx has signed it

  bool is_from_app() const { return kind != Kind::refused && kind != Kind::unasked; }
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

// What was seen at one step. Answers and readings are those that came since the step before.
struct Observation {
  std::optional<Listeners> listeners;  // absent without sock_diag
  std::optional<SocketSample> sockets;
  RouteNews health;              // app.url
  RouteNews liveness;            // liveness.url; on the ladder, without that, app.url again
  bool canary_answered = false;  // or lag.url
  Duration canary_waited{};
  bool multiplexed = false;  // one connection carries many of the clients' requests
  bool process_running = false;
  Duration lag{};
  DatabaseHealth database{};
  std::optional<SlotReading> slots;
  bool probed = false;         // /livez has been asked, or never will be
  uint64_t failed_probes = 0;  // of /livez, so far
};

}  // namespace stillalive
