#include <catch2/catch.hpp>

#include "protocol/gauge.hpp"
#include "protocol/grpc_health.hpp"
#include "protocol/http_request.hpp"
#include "protocol/http_response.hpp"
#include "protocol/peer_status.hpp"
#include "protocol/proc.hpp"

namespace stillalive {
namespace {

using namespace std::string_literals;
using Progress = ResponseParser::Progress;

// The status, or 0 if the answer is malformed.
int status_of(std::string_view answer, size_t piece) {
  ResponseParser parser(16);
  Progress progress = Progress::more;
  for (size_t at = 0; progress == Progress::more; at += piece) {
    progress = at < answer.size() ? parser.feed(answer.substr(at, piece)) : parser.finish();
  }
  return progress == Progress::done ? parser.status() : 0;
}

TEST_CASE("the app's answer is read as the kubelet reads it, in pieces of any size") {
  const auto [answer, status] = GENERATE(table<std::string, int>({
      {"HTTP/1.1 200 OK\nContent-Length: 2\n\nok", 200},
      {"HTTP/1.1 200\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok", 200},
      {"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n", 503},
      {"HTTP/1.0 200 OK\r\n\r\nuntil close", 200},
      {"HTTP/1.1 204 None\r\nOdd Name: x\r\n folded\r\n\r\n", 204},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n2\r\nok\r\n0\r\n\r\n", 200},
      {"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\nmore than the limit on the body", 200},
      {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nok!", 0},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", 0},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 0},
      {"HTTP/1.1 2000 OK\r\n\r\n", 0},
      {"SSH-2.0-OpenSSH", 0},
  }));
  for (const size_t piece : {1U, 7U, 4096U}) CHECK(status_of(answer, piece) == status);
}

TEST_CASE("an endless head is malformed") {
  CHECK(status_of("HTTP/1.1 200 OK\r\nA: " + std::string(ResponseParser::largest_head, 'a') + "\r\n\r\n",
                  4096) == 0);
}

TEST_CASE("a caller's bad request is refused") {
  const auto [text, refusal] = GENERATE(table<std::string, int>({
      {"POST /livez HTTP/1.1\r\n\r\n", 405},
      {"GET /livez HTTP/1.1\r\nContent-Length: 5\r\n\r\n", 413},
      {"GET /livez HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 413},
      {"GET /livez HTTP/1.1\r\nA: " + std::string(RequestParser::largest_head, 'a') + "\r\n\r\n", 431},
      {"\x16\x03\x01", 400},
  }));
  RequestParser parser;
  std::string_view bytes = text;
  const auto request = parser.feed(bytes);
  REQUIRE(request.has_value());
  CHECK(request->error_status == refusal);
  CHECK_FALSE(request->keep_alive);
}

TEST_CASE("pipelined requests are taken one at a time") {
  RequestParser parser;
  std::string_view bytes = "GET /a HTTP/1.1\r\n\r\nHEAD /b HTTP/1.1\r\nConnection: close\r\n\r\n";
  CHECK(parser.feed(bytes)->target == "/a");
  const auto second = parser.feed(bytes);
  CHECK((second->target == "/b" && second->head_only && !second->keep_alive && bytes.empty()));
}

TEST_CASE("a gauge is the sum of its series, and of no other metric's") {
  const auto read = [](std::string_view page) {
    GaugeReader reader("busy");
    for (const char byte : page) reader.feed({&byte, 1});
    return reader.finish();
  };
  CHECK(read("# HELP busy 9\nbusy_total 50\nbusy{a=\"} \\\" 7\"} 1 1700000\r\nbusy 2e0") == 3.0);
  CHECK(read("other 1\n") == std::nullopt);
  CHECK(read("busy 1\nbusy{a=\"b\"} NaN\n") == std::nullopt);
}

TEST_CASE("gRPC health messages are framed, and unknown fields are skipped") {
  CHECK(write_health_request("db") == "\0\0\0\0\4\n\2db"s);
  CHECK(read_health_reply("\0\0\0\0\5\x12\1x\x08\1"s) == "SERVING");
  CHECK(read_health_reply("\0\0\0\0\0"s) == "UNKNOWN");
  CHECK(read_health_reply("\0\0\0\0\2\x12\x7f"s) == std::nullopt);
}

TEST_CASE("a process may be named anything") {
  const auto stat = read_proc_stat("9 (a) S (b) R 4 9 9 0 -1 0 0 0 0 0 150 50 0 0 20 0 1 0 700 4096 3 0\n");
  REQUIRE(stat);
  CHECK((stat->state == 'R' && stat->parent == 4 && stat->cpu == 2s && stat->resident_pages == 3));
  CHECK(stat->name == "a) S (b");
  CHECK_FALSE(read_proc_stat("9 (a) R 4"));
}

TEST_CASE("listeners are told from connections, and loopback from the network") {
  const auto listeners = read_tcp_listeners(
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
      "   0: 00000000:1F40 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 71 1\n"
      "   1: 0100007F:240D 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 72 1\n"
      "   2: 0100007F:240D 0100007F:8326 01 00000000:00000000 00:00000000 00000000  1000        0 73 1\n"
      "   3: 0100007F:240E 00000000:0000 0A 0000");
  CHECK(listeners == std::vector<TcpListener>{{8000, false, 71}, {9229, true, 72}});
}

TEST_CASE("a peer's status is not trusted") {
  CHECK(read_peer_status(R"({"state":"healthy","ready":1e99})")->report.ready);
  for (const std::string& body :
       {"[]"s, R"({"state":7})"s, R"({"state":"fine"})"s, std::string(60000, '[')}) {
    CHECK_FALSE(read_peer_status(body));
  }
}

}  // namespace
}  // namespace stillalive
