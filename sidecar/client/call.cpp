#include "client/call.hpp"

#include <utility>

#include <boost/asio/co_spawn.hpp>

#include "client/exchanges.hpp"
#include "client/http2.hpp"
#include "client/tls.hpp"

namespace stillalive {
namespace {

using Kind = Answer::Kind;

Task<Outcome> just_connect(Connection& connection, const Request& request) {
  co_await connection.open(request.url);
  if (request.kind == Request::Kind::canary) {
    if (connection.chose_http2()) co_await leave_http2(connection);
    connection.half_close();
    // Some servers speak first: a greeting, HTTP/2 settings, a TLS ticket.
    for (int reads = 0; reads < 16; ++reads) {
      const std::string_view bytes = co_await connection.read();
      if (bytes.empty()) break;
    }
  }
  Outcome outcome;
  outcome.answer.text = "connected";
  co_return outcome;
}

Task<Outcome> perform(Connection& connection, const Request& request) {
  if (request.kind == Request::Kind::canary || request.url.scheme == Scheme::tcp)
    return just_connect(connection, request);
  return request.url.scheme == Scheme::grpc ? ask_grpc(connection, request) : ask_http(connection, request);
}

}  // namespace

struct Call::State {
  Request request;
  std::function<void(Outcome)> done;
  std::shared_ptr<Connection> connection;
  Time began = Clock::now();
  bool began_body_late = false;  // the body began after the kubelet would have timed out

  static Task<> run(std::shared_ptr<State> state) {
    Outcome outcome;
    try {
      state->connection->on_read = state->request.on_read;
      if (state->done) outcome = co_await perform(*state->connection, state->request);
      if (state->request.kind == Request::Kind::kept_alive) outcome.kept = state->connection;
    } catch (const Failure& failure) {
      outcome.answer = {failure.kind, failure.text};
      outcome.answer.is_discarded = state->request.kind == Request::Kind::probe &&
                                    state->connection->is_in_body && !state->began_body_late;
      if (outcome.answer.is_discarded)
        outcome.answer.text = "a body that was cut short, which the kubelet ignores";
    } catch (const std::runtime_error& error) {
      outcome.answer = {Kind::unasked, error.what()};
    }
    outcome.local_port = state->connection->local_port();
    if (!outcome.kept) state->connection->close();
    outcome.answer.took = Clock::now() - state->began;
    if (const auto done = std::exchange(state->done, nullptr)) done(std::move(outcome));
  }
};

Call::Call(Network& network, Request request, std::function<void(Outcome)> done,
           std::shared_ptr<Connection> kept)
    : state_(std::make_shared<State>(State{std::move(request), std::move(done),
                                           kept ? std::move(kept) : std::make_shared<Connection>(network)})) {
  // Posted, because co_spawn may run a call to its end, and so `done`, before this constructor returns.
  asio::io_context& context = network.loop.context();
  asio::post(context, [&context, state = state_] {
    asio::co_spawn(context.get_executor(), State::run(state), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
  });
}

Call::~Call() {
  if (std::exchange(state_->done, nullptr)) state_->connection->cancel();
}

void Call::leave() {
  state_->began_body_late = !state_->connection->is_in_body;
  state_->began_body_late ? state_->connection->leave() : state_->connection->cancel();
}

uint16_t Call::local_port() const { return state_->connection->local_port(); }

void load_library_for(Scheme scheme) {
  if (scheme == Scheme::https) openssl();
  if (scheme == Scheme::https || scheme == Scheme::grpc) load_http2_library();
}

}  // namespace stillalive
