#include "scene.hpp"

namespace stillalive {
namespace {

// An app whose health route passes throughout, and its clients.
struct Traffic : Scene {
  uint64_t next_id = 1;

  Traffic() {
    limits.give_up_after = 10min;
    answer();
  }

  // In one second, `arrive` requests join the line, the first `served` leave it, and `quick` come and go.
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
  CHECK(verdict.grounds.unanswered_for >= 29s);
  lives_for(20min, flow(1, 0));
  run(2s, flow(0, 10000));
  CHECK(verdict.grounds.unanswered_for == 0s);
}

TEST_CASE_METHOD(Traffic, "clients are unanswered only while under a quarter of them get answers") {
  const int hanging = GENERATE(2, 4);
  run(1min, flow(hanging, 0, 1));
  CHECK((verdict.grounds.unanswered_for > 0s) == (hanging == 4));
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
  CHECK(verdict.grounds.request_wait == 10s);
  run(8s, flow(0, 10));
  CHECK(verdict.grounds.request_wait == 2s);
  run(2s, flow(0, 10));
  CHECK(verdict.grounds.request_wait == 0s);
}

TEST_CASE_METHOD(Traffic, "soon after a queue, a new flood is measured at the first look by the old rate") {
  const Duration calm = GENERATE(as<Duration>(), 5s, 1min);
  run(10s, flow(20, 10));
  run(10s + calm, flow(0, 10));
  run(1s, flow(15, 0));
  CHECK(verdict.grounds.request_wait == (calm == 5s ? 1500ms : 500ms));
}

TEST_CASE_METHOD(Traffic, "long polls that quick requests overtake add nothing to the wait") {
  run(1s, flow(50, 0, 10));
  run(20s, flow(0, 0, 10));
  CHECK(verdict.grounds.request_wait == 0s);
}

}  // namespace
}  // namespace stillalive
