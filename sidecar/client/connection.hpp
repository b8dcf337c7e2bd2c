#pragma once

#include <array>
#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>

#include "base/url.hpp"
#include "client/read_timer.hpp"
#include "evidence/observation.hpp"
#include "io/asio.hpp"

struct ssl_st;

namespace stillalive {

template <class Result = void>
using Task = asio::awaitable<Result, asio::io_context::executor_type>;

class Http2Session;

// Ends a call early.
struct Failure {
  Answer::Kind kind;
  std::string text;
};

// A TCP or TLS connection. Every Task throws Failure.
class Connection {
 public:
  explicit Connection(Network& network) : network_(network), socket_(network.loop.context()) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(); }

  // `url` must outlive the Task.
  Task<> open(const Url& url);
  Task<> write(std::string_view bytes);
  // Empty at the end of the stream. The bytes last until the next read.
  Task<std::string_view> read();
  void half_close();
  // Half-closes, now or as soon as the request has been written.
  void leave();
  void close();
  // Closes it for good: the Task under way fails, and so does any later one.
  void cancel();

  bool is_open() const { return socket_.is_open(); }
  uint16_t local_port() const { return claim_ ? claim_->ports().local : 0; }
  // Whether the server chose HTTP/2 in the TLS handshake.
  bool chose_http2() const;

  std::shared_ptr<Http2Session> http2;  // ends with the connection
  ReadTimer::Report on_read;            // told when the app reads the first bytes that are sent
  bool is_in_body = false;              // the answer's head has been read, but not all of its body

 private:
  Task<std::vector<std::string>> resolve(const std::string& host);
  Task<int> connect(Endpoint server);
  Task<> start_tls(const std::string& host);
  Task<> wait(Waitable::wait_type readiness);
  Task<> sleep(Duration span);
  Task<bool> wait_for_tls(int result);
  void note_heard();
  void throw_if_cancelled() const;

  Network& network_;
  Waitable socket_;
  std::optional<OwnSockets::Claim> claim_;
  ssl_st* tls_ = nullptr;
  std::optional<ReadTimer> read_timer_;
  Duration held_up_{};  // how long a full accept queue delayed the connection
  bool cancelled_ = false, is_left_ = false, has_asked_ = false, is_half_closed_ = false;
  int reads_ = 0;
  std::array<char, 4096> buffer_;  // not cleared: most connections use none of it
};

}  // namespace stillalive
