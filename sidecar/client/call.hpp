#pragma once

#include <functional>
#include <memory>

#include "base/url.hpp"
#include "client/read_timer.hpp"
#include "evidence/observation.hpp"

namespace stillalive {

class Connection;

struct Request {
  enum class Kind {
    probe,   // as the kubelet makes it, for any scheme
    canary,  // connect, half-close and wait for the app to close: this needs its event loop, but no handler
    fetch,   // one GET; passes only if the whole answer came
    kept_alive,  // a fetch that leaves its connection open for the next
  };
  Kind kind{};
  Url url;
  Headers headers;
  size_t body_limit = 10240;  // the kubelet's
  std::function<void(std::string_view)> on_body;
  std::optional<Duration> deadline;  // to tell a gRPC server
  ReadTimer::Report on_read;
};

struct Outcome {
  Answer answer;
  int status = 0;
  uint16_t local_port = 0;
  std::shared_ptr<Connection> kept;
};

// One request under way, with no time limit of its own. Destroying it closes the connection, and then `done`
// is never called. `done` runs from the loop, and may destroy the Call.
class Call {
 public:
  Call(Network& network, Request request, std::function<void(Outcome)> done,
       std::shared_ptr<Connection> kept = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Half-closes once the request is sent, so that the app sees its caller leave, but can still answer.
  void leave();

  uint16_t local_port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Loads the library that a scheme needs, so that a missing one shows at the start. Throws InputError.
void load_library_for(Scheme scheme);

}  // namespace stillalive
