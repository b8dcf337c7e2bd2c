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
  bool closing_ = false, refused_ = false, idle_ = false;
  Time deadline_;
};

}  // namespace stillalive
