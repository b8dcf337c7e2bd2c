#include "client/connection.hpp"

#include <netinet/tcp.h>

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/text.hpp"
#include "client/tls.hpp"

namespace stillalive {
namespace {

using Kind = Answer::Kind;
constexpr asio::use_awaitable_t<asio::io_context::executor_type> awaited;

[[noreturn]] void fail(Kind kind, std::string text) { throw Failure{kind, std::move(text)}; }

// Only a reset comes from the app. Any other error is the sidecar's own, and must not count against the app.
[[noreturn]] void fail_with(int error) {
  fail(error == ECONNRESET || error == EPIPE ? Kind::dropped : Kind::unasked, lower(error_text(error)));
}

bool is_ip(const std::string& host) {
  ErrorCode error;
  asio::ip::make_address(host, error);
  return !error;
}

}  // namespace

void Connection::throw_if_cancelled() const {
  if (cancelled_) fail(Kind::unasked, "cancelled");
}

Task<> Connection::wait(Waitable::wait_type readiness) {
  if (readiness == Waitable::wait_read && on_read)
    read_timer_.emplace(network_, socket_.native_handle(), held_up_, std::exchange(on_read, nullptr));
  ErrorCode ignored;  // the call that follows reports it
  co_await socket_.async_wait(readiness, asio::redirect_error(awaited, ignored));
  throw_if_cancelled();
  if (readiness == Waitable::wait_read) note_heard();
}

void Connection::note_heard() {
  if (read_timer_) read_timer_->note_heard();
  if (on_read) std::exchange(on_read, nullptr)({true, held_up_});
}

Task<> Connection::sleep(Duration span) {
  Timer timer(network_.loop.context(), span);
  co_await timer.async_wait(awaited);
  throw_if_cancelled();
}

Task<std::vector<std::string>> Connection::resolve(const std::string& host) {
  std::vector<std::string> ips;
  if (host == "localhost") ips = {"127.0.0.1", "::1"};
  if (is_ip(host)) ips = {host};
  if (!ips.empty()) co_return ips;
  const Network::Name& name = network_.look_up(host);
  while (name.ips.empty() && name.resolving && Clock::now() - name.asked_at < 2s) co_await sleep(10ms);
  if (name.ips.empty()) fail(Kind::unasked, "no address for " + host);
  co_return name.ips;
}

// Returns 0, or the error.
Task<int> Connection::connect(Endpoint server) {
  close();
  const int socket = ::socket(server.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket < 0) co_return errno;
  const auto size = static_cast<socklen_t>(server.size());
  const auto attempt = [&] { return ::connect(socket, server.data(), size) == 0 ? 0 : errno; };
  int error = attempt();
  const uint16_t local_port = local_port_of(socket);
  claim_.emplace(network_.own_sockets, OwnSockets::Ports{local_port, server.port()});
  ErrorCode unassigned;
  socket_.assign(socket, unassigned);
  if (unassigned) {
    ::close(socket);
    co_return unassigned.value();
  }
  // With no listener, a socket that is given the app's port as its own connects to itself.
  if (local_port == server.port()) co_return ECONNREFUSED;
  // Within the pod the handshake is over by now, unless a full accept queue dropped the SYN. The kernel would
  // back off for up to a minute, long after the app had recovered, so after a second this try ends.
  if (error == EINPROGRESS) error = attempt();  // a second connect() returns the state of the first
  for (Duration pause = 1ms; error == EALREADY; pause *= 2) {
    if (pause > 1s) co_return ETIMEDOUT;
    co_await sleep(pause);
    held_up_ += pause;
    error = attempt();
  }
  co_return error == EISCONN ? 0 : error;
}

Task<> Connection::open(const Url& url) {
  throw_if_cancelled();
  const std::vector<std::string> ips = co_await resolve(url.server.host);
  int error = 0;
  bool refused = false;
  for (const std::string& ip : ips) {
    const Endpoint server(asio::ip::make_address(ip), url.server.port);
    do {
      error = co_await connect(server);
    } while (error == ETIMEDOUT);
    refused = refused || error == ECONNREFUSED;
    if (error == 0) break;
  }
  if (error != 0 && refused) fail(Kind::refused, "connection refused");
  if (error != 0) fail_with(error);
  if (url.scheme == Scheme::https || url.scheme == Scheme::grpc) {  // these write twice before they read
    const int on = 1;
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  if (url.scheme == Scheme::https) co_await start_tls(url.server.host);
}

Task<> Connection::start_tls(const std::string& host) {
  const OpenSsl& ssl = openssl();
  tls_ = ssl.SSL_new(ssl.context);
  if (tls_ == nullptr) fail(Kind::unasked, "TLS cannot be set up");
  ssl.SSL_set_fd(tls_, socket_.native_handle());
  ssl.SSL_set_options(tls_, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_LEGACY_SERVER_CONNECT);
  // The system's policy refuses small keys and old signatures that the kubelet takes. With no certificate
  // verified, it would protect nothing.
  ssl.SSL_set_security_level(tls_, 0);
  ssl.SSL_ctrl(tls_, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  constexpr std::string_view protocols = "\x02h2\x08http/1.1";
  ssl.SSL_set_alpn_protos(tls_, reinterpret_cast<const uint8_t*>(protocols.data()), protocols.size());
  std::string name = host;
  if (!is_ip(host)) ssl.SSL_ctrl(tls_, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
  for (int result = 0; (result = ssl.SSL_connect(tls_)) != 1;) {
    const bool goes_on = co_await wait_for_tls(result);
    if (!goes_on) fail(Kind::dropped, "connection closed in the TLS handshake");
  }
  note_heard();
}

bool Connection::chose_http2() const {
  const uint8_t* protocol = nullptr;
  unsigned size = 0;
  if (tls_ != nullptr) openssl().SSL_get0_alpn_selected(tls_, &protocol, &size);
  return std::string_view(reinterpret_cast<const char*>(protocol), size) == "h2";
}

// Returns false at the end of the stream.
Task<bool> Connection::wait_for_tls(int result) {
  const int system_error = errno;
  const int error = openssl().SSL_get_error(tls_, result);
  openssl().ERR_clear_error();
  if (error == SSL_ERROR_ZERO_RETURN) co_return false;
  if (error == SSL_ERROR_SYSCALL) fail_with(system_error == 0 ? ECONNRESET : system_error);
  if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) fail(Kind::fail, "TLS error");
  co_await wait(error == SSL_ERROR_WANT_READ ? Waitable::wait_read : Waitable::wait_write);
  co_return true;
}

Task<> Connection::write(std::string_view bytes) {
  throw_if_cancelled();
  while (!bytes.empty() && !is_half_closed_) {
    const auto count = tls_ != nullptr
                           ? openssl().SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
                           : ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count > 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (tls_ != nullptr) {
      const bool goes_on = co_await wait_for_tls(static_cast<int>(count));
      if (!goes_on) fail_with(EPIPE);
    } else {
      if (errno != EAGAIN) fail_with(errno);
      co_await wait(Waitable::wait_write);
    }
  }
}

Task<std::string_view> Connection::read() {
  // Yield now and then, or an app that never stops sending would block the event loop.
  if (++reads_ % 16 == 0) co_await asio::post(socket_.get_executor(), awaited);
  throw_if_cancelled();
  has_asked_ = true;
  if (is_left_) half_close();
  for (bool goes_on = true; goes_on;) {
    const auto count = tls_ != nullptr
                           ? openssl().SSL_read(tls_, buffer_.data(), static_cast<int>(buffer_.size()))
                           : ::recv(socket_.native_handle(), buffer_.data(), buffer_.size(), 0);
    if (count > 0) {
      note_heard();
      co_return std::string_view(buffer_.data(), static_cast<size_t>(count));
    }
    if (tls_ != nullptr) {
      goes_on = co_await wait_for_tls(static_cast<int>(count));
    } else if (count == 0) {
      goes_on = false;
    } else {
      if (errno != EAGAIN) fail_with(errno);
      co_await wait(Waitable::wait_read);
    }
  }
  co_return std::string_view();
}

void Connection::half_close() {
  if (std::exchange(is_half_closed_, true)) return;
  if (tls_ != nullptr) {
    openssl().SSL_shutdown(tls_);
    openssl().ERR_clear_error();
  }
  ::shutdown(socket_.native_handle(), SHUT_WR);
}

void Connection::leave() {
  is_left_ = true;
  if (has_asked_) half_close();
}

void Connection::close() {
  if (tls_ != nullptr) {
    // Servers log a TLS connection that ends without close_notify.
    if (!is_half_closed_) openssl().SSL_shutdown(tls_);
    openssl().SSL_free(std::exchange(tls_, nullptr));
    openssl().ERR_clear_error();
  }
  has_asked_ = is_half_closed_ = false;
  read_timer_.reset();
  ErrorCode ignored;
  socket_.close(ignored);
  claim_.reset();
  http2.reset();
}

void Connection::cancel() {
  cancelled_ = true;
  close();
}

}  // namespace stillalive
