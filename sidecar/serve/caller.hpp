#pragma once

#include <optional>

#include "base/file.hpp"
#include "protocol/http_request.hpp"
#include "serve/prestop.hpp"
#include "serve/routes.hpp"

namespace stillalive {

// One client's connection to the sidecar. It never blocks: advance() does what it can, and returns what to
// wait for. `nothing` means that the connection is to be closed.
class Caller {
 public:
  enum class Needs { input, output_room, readiness, stacks, nothing };

  Caller(Descriptor socket, Time now);

  Needs advance(Routes& routes, PreStop& prestop, const SharedState& shared);

  int socket() const { return socket_.get(); }
  bool is_light() const { return is_light_; }
  Descriptor leave() { return std::move(socket_); }
  // When to stop waiting for readiness or stacks and answer, or else to close the connection.
  Time deadline() const { return deadline_; }

 private:
  Needs answer(Routes& routes, PreStop& prestop, const Report& report, Time now);
  Needs send(std::string_view bytes);

  Descriptor socket_;
  RequestParser parser_;
  std::optional<RequestParser::Request> request_;  // read, and not yet answered
  std::optional<Time> probe_arrived_;
  std::string_view hook_answer_;
  std::string unread_, unsent_;
  size_t sent_unchecked_ = 0;  // bytes since epoll last confirmed that the socket has room
  bool closing_ = false, idle_ = false, has_answered_ = false;
  bool is_light_ = false;  // the connection ends after a single, short answer
  Time deadline_;
};

}  // namespace stillalive
