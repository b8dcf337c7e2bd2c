#include "observe/inspector.hpp"

#include <poll.h>

#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/json.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;

constexpr size_t longest_answer = 32768;
// 30 frames and the expression's own: a longer stack would not fit in the log's queue.
constexpr std::string_view ask_for_stack =
    R"({"id":3,"method":"Runtime.evaluate","params":{"expression":"Error.stackTraceLimit=31,Error().stack"}})";
constexpr std::string_view ask_to_close =
    R"json({"id":4,"method":"Runtime.evaluate","params":{"expression":"process._debugEnd()"}})json";

// Asio's blocking reads have no time limit.
struct TimedSocket : tcp::socket {
  TimedSocket(boost::asio::io_context& context, uint16_t port, OwnSockets& own, Time until)
      : tcp::socket(context, tcp::endpoint(tcp::v4(), 0)),
        ours(own, {local_endpoint().port(), port}),
        nodes(own, {port, local_endpoint().port()}),
        deadline(until) {
    connect({boost::asio::ip::address_v4::loopback(), port});
  }

  size_t read_some(const auto& buffers, boost::system::error_code& error) {
    pollfd readable{.fd = native_handle(), .events = POLLIN};
    const auto left = static_cast<int>((deadline - Clock::now()) / 1ms);
    if (left <= 0 || ::poll(&readable, 1, left) <= 0)
      throw std::runtime_error("it ran no JavaScript: it awaits something, or is in a native call");
    return tcp::socket::read_some(buffers, error);
  }
  using tcp::socket::read_some;

  // Beast calls this when the other end closes.
  friend void teardown(boost::beast::role_type, TimedSocket&, boost::system::error_code&) {}

  OwnSockets::Claim ours, nodes;  // both ends, so that neither counts as the app's activity
  Time deadline;
};

using WebSocket = boost::beast::websocket::stream<TimedSocket, false>;

std::string find_session(TimedSocket socket) {
  http::request<http::empty_body> request(http::verb::get, "/json/list", 11);
  request.set(http::field::host, "localhost");
  http::write(socket, request);
  boost::beast::flat_buffer buffer;
  http::response_parser<http::string_body> answer;
  answer.body_limit(longest_answer);
  http::read(socket, buffer, answer);
  return Json::parse(answer.get().body()).at(0).at("id");
}

// Keeps only the start of each message: Node announces every script, some with megabytes of source map.
std::string await_message(WebSocket& socket, std::string_view start) {
  std::array<char, 4096> piece{};
  for (std::string message;; message.clear()) {
    do {
      const size_t size = socket.read_some(boost::asio::buffer(piece));
      if (message.size() < longest_answer) message.append(piece.data(), size);
    } while (!socket.is_message_done());
    if (message.starts_with(start)) return message;
  }
}

// Node can crash if the connection ends while it is closing its inspector, so wait for it to end the session.
void close_inspector(WebSocket& socket) try {
  socket.write(boost::asio::buffer(ask_to_close));
  await_message(socket, R"({"id":4,)");
} catch (const std::runtime_error&) {
  return;  // The session has ended, or the time is up. The stack is good in either case.
}

}  // namespace

std::string read_node_stack(uint16_t port, OwnSockets& own, Time deadline) {
  boost::asio::io_context context;
  WebSocket socket(context, port, own, deadline);
  const auto send = [&](std::string_view message) { socket.write(boost::asio::buffer(message)); };
  socket.read_message_max(0);
  socket.handshake("localhost", "/" + find_session({context, port, own, deadline}));
  send(R"({"id":1,"method":"Debugger.enable"})");
  send(R"({"id":2,"method":"Debugger.pause"})");
  await_message(socket, R"({"method":"Debugger.paused")");
  send(ask_for_stack);
  const std::string answer = await_message(socket, R"({"id":3,)");
  close_inspector(socket);

  const std::string stack = Json::parse(answer).at("result").at("result").at("value");
  std::string_view calls = stack;
  take_until(calls, '\n');  // "Error"
  take_until(calls, '\n');  // our own expression
  return std::string(calls);
}

}  // namespace stillalive
