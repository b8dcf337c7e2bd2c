#include "scene.hpp"

namespace stillalive {
namespace {

// An app whose health route passes throughout, and its clients.
struct Traffic : Scene {
  uint64_t next_id = 1;

  Traffic() { answer(); }

  // In one second, `arrive` requests are queued, the first `served` are answered, and `quick` never wait.
  std::function<void()> flow(int arrive, int served, int quick = 0) {
    return [=, this] {
      seen.health.answer = Answer{Answer::Kind::pass, "HTTP", 1ms};
      for (Socket& socket : open()) socket.since_sent += 1s, socket.since_received += 1s;
      for (int i = 0; i < arrive; ++i) {
        open().push_back(waiting_client(next_id++));
        open().back().since_received = 500ms;
        open().back().since_sent = 510ms;
      }
      for (int i = 0; i < served && !open().empty(); ++i) {
        end(open().front());
        open().erase(open().begin());
      }
      for (int i = 0; i < quick; ++i) end(waiting_client(next_id++));
    };
  }

  void end(Socket socket) {
    socket.written = 500;
    socket.since_sent = 0ms;
    closed().push_back(socket);
  }
};

TEST_CASE_METHOD(Traffic, "unanswered_after counts from the first request that got no answer") {
  limits.unanswered_after = 40s;
  dies_after(40s + 500ms, Reason::unanswered, flow(2, 0));
}

TEST_CASE_METHOD(Traffic, "by default unanswered clients are found within 30 s, and restart nothing") {
  run(30s, flow(1, 0));
  CHECK(verdict.facts.measured.unanswered >= 29s);
  lives_for(20min, flow(1, 0));
  run(2s, flow(0, 10000));
  CHECK(verdict.facts.measured.unanswered == 0s);
}

TEST_CASE_METHOD(Traffic, "clients are unanswered only while under a quarter of them get answers") {
  const int hanging = GENERATE(2, 4);
  run(1min, flow(hanging, 0, 1));
  CHECK((verdict.facts.measured.unanswered > 0s) == (hanging == 4));
}

TEST_CASE_METHOD(Traffic, "an app that works through its queue is never unanswered, however far behind") {
  limits.unanswered_after = 20s;
  lives_for(2min, flow(10, 1));
}

TEST_CASE_METHOD(Traffic, "one burst of long polls is no hang") {
  limits.unanswered_after = 20s;
  run(1s, flow(50, 0));
  lives_for(5min, flow(0, 0));
}

TEST_CASE_METHOD(Traffic, "the wait is the line over the rate, and falls as soon as the line does") {
  run(10s, flow(20, 10));
  CHECK(verdict.facts.measured.request_wait == 10s);
  run(8s, flow(0, 10));
  CHECK(verdict.facts.measured.request_wait == 2s);
  run(2s, flow(0, 10));
  CHECK(verdict.facts.measured.request_wait == 0s);
}

TEST_CASE_METHOD(Traffic, "soon after a queue, a new flood is measured at the first look by the old rate") {
  const Duration calm = GENERATE(as<Duration>(), 5s, 1min);
  run(10s, flow(20, 10));
  run(10s + calm, flow(0, 10));
  run(1s, flow(15, 0));
  CHECK(verdict.facts.measured.request_wait == (calm == 5s ? 1500ms : 500ms));
}

TEST_CASE_METHOD(Traffic, "long polls that quick requests overtake add nothing to the wait") {
  run(1s, flow(50, 0, 10));
  run(20s, flow(0, 0, 10));
  CHECK(verdict.facts.measured.request_wait == 0s);
}

// A WebSocket whose client spoke last, some time ago.
Socket websocket(uint64_t id, Duration age) {
  return {.id = id, .received = 900, .written = 500, .since_sent = age + 1s, .since_received = age};
}

TEST_CASE_METHOD(Traffic,
                 "messages that were read and need no answer are no wait, and the wait is then not known") {
  limits.unanswered_after = 20s;
  lives_for(2min, [this, age = flow(0, 0)] {
    age();
    open().push_back(websocket(next_id++, 500ms));
  });
  CHECK_FALSE(verdict.facts.measured.request_wait);
  CHECK(verdict.facts.measured.unanswered == 0s);
  CHECK(verdict.facts.clients->waiting == 0);
}

TEST_CASE_METHOD(Traffic, "such a guess counts once a surer request has waited half as long") {
  open() = {websocket(1, 800ms), websocket(2, 9s)};
  SECTION("the health request") { asked = now - 400ms; }
  SECTION("the first of a connection") {
    open().push_back({.id = 3, .received = 99, .since_received = 400ms});
  }
  SECTION("one that is unread") {
    open().push_back({.id = 3, .received = 99, .written = 9, .unread = 9, .since_received = 400ms});
  }
  step();
  CHECK(verdict.facts.clients->waiting == std::ssize(open()) - 1);
}

TEST_CASE_METHOD(Traffic, "lines sent to a port that has never answered are no requests") {
  run(1min, [this, age = flow(0, 0)] {
    age();
    open().push_back({.id = next_id++,
                      .role = Socket::Role::side_client,
                      .received = 99,
                      .since_received = 500ms,
                      .port = 514});
  });
  CHECK(verdict.facts.measured.unanswered == 0s);
  CHECK(verdict.facts.clients->waiting == 0);
}

TEST_CASE_METHOD(Traffic, "numbers are absent once their sample is stale") {
  run(10s, flow(20, 10));
  seen.sockets.reset();
  run(15s);
  CHECK(verdict.facts.measured.request_wait);
  run(1ms);
  CHECK_FALSE(verdict.facts.measured.request_wait);
  CHECK_FALSE(verdict.facts.measured.unanswered);
  CHECK_FALSE(verdict.facts.clients);
}

}  // namespace
}  // namespace stillalive
