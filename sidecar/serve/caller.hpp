#pragma once

#include <optional>

#include "base/file.hpp"
#include "protocol/http_request.hpp"
#include "serve/routes.hpp"

namespace stillalive {

// One caller's connection. It never waits: it does what it can, and says what it needs next.
class Caller {
 public:
  enum class Needs { input, output_room, readiness, nothing };

  Caller(Descriptor socket, Time now);

  Needs advance(RecentRequests& recent, Routes& routes, const Noticeboard& board);

  int socket() const { return socket_.get(); }
  bool is_light() const { return is_light_; }
  Descriptor leave() { return std::move(socket_); }
  // When to advance a readiness probe regardless, or give up on any other caller.
  Time deadline() const { return deadline_; }

 private:
  Needs answer(Routes& routes, const Report& report, Time now);
  Needs send(std::string_view bytes);

  Descriptor socket_;
  RequestParser parser_;
  std::optional<RequestParser::Request> request_;  // read, and not yet answered
  std::optional<Time> probe_arrived_;
  std::string unread_, unsent_;
  size_t sent_unchecked_ = 0;  // since the socket last had to show that it has room
  bool closing_ = false, idle_ = false, has_answered_ = false;
  bool is_light_ = false;  // it asked once, and the answer is short
  Time deadline_;
};

}  // namespace stillalive
