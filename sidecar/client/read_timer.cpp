#include "client/read_timer.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>

#include "io/asio.hpp"
#include "protocol/sock_diag.hpp"

namespace stillalive {
namespace {

constexpr Duration first_look = 2500us, longest_pause = 1s;

void write_end(const Endpoint& end, uint16_t& port, uint32_t (&words)[4]) {
  port = htons(end.port());
  if (end.address().is_v4()) {
    words[0] = htonl(end.address().to_v4().to_uint());
  } else {
    std::memcpy(words, end.address().to_v6().to_bytes().data(), sizeof(words));
  }
}

// Whether the other end has read anything; nothing if sock_diag does not show it.
std::optional<bool> has_been_read(int socket, Descriptor& netlink) {
  Endpoint ours, theirs;
  auto size = static_cast<socklen_t>(ours.capacity());
  if (::getsockname(socket, ours.data(), &size) != 0 || ::getpeername(socket, theirs.data(), &size) != 0)
    return std::nullopt;
  inet_diag_req_v2 query{.sdiag_family = static_cast<uint8_t>(ours.protocol().family()),
                         .sdiag_protocol = IPPROTO_TCP,
                         .idiag_ext = 1U << (INET_DIAG_INFO - 1),
                         .id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  write_end(theirs, query.id.idiag_sport, query.id.idiag_src);
  write_end(ours, query.id.idiag_dport, query.id.idiag_dst);
  if (!send_diag_query(netlink, query, NLM_F_REQUEST)) return std::nullopt;
  std::array<char, 2048> reply;
  const auto length = ::recv(netlink.get(), reply.data(), reply.size(), 0);
  std::vector<KernelSocket> found;
  if (length <= 0 ||
      read_diag_messages({reply.data(), static_cast<size_t>(length)}, found) == DumpProgress::failed)
    return std::nullopt;
  // While the accept queue is too full for the connection, the kernel returns the listener or nothing.
  return !found.empty() && found.front().socket.read() > 0;
}

}  // namespace

struct ReadTimer::State {
  Network& network;
  int socket;
  Duration held_up;
  Report report;  // empty after the last report
  Timer timer{network.loop.context()};
  Time sent = Clock::now();
  Duration unread_for{};  // at the last look
  bool is_visible = true;

  // The app read between two looks: report the midpoint. Use the planned time of the second look if the
  // sidecar was late for it, so that its own delay does not count as the app's.
  void finish() {
    const Duration latest = std::min(Clock::now() - sent, next_look());
    timer.cancel();
    std::exchange(report, nullptr)(
        {true, is_visible ? std::optional(held_up + (unread_for + latest) / 2) : std::nullopt});
  }

  Duration next_look() const {
    return unread_for == 0s ? first_look : unread_for + std::min(unread_for / 2, longest_pause);
  }

  static void wait(const std::shared_ptr<State>& state) {
    state->timer.expires_at(state->sent + state->next_look());
    state->timer.async_wait([state](const ErrorCode&) {
      if (!state->report) return;
      const auto is_read = has_been_read(state->socket, state->network.netlink);
      state->is_visible = is_read.has_value();
      if (!is_read) return;
      if (*is_read) return state->finish();
      state->unread_for = Clock::now() - state->sent;
      state->report({false, state->held_up + state->unread_for});
      wait(state);
    });
  }
};

ReadTimer::ReadTimer(Network& network, int socket, Duration held_up, Report report)
    : state_(std::make_shared<State>(State{network, socket, held_up, std::move(report)})) {
  State::wait(state_);
}

ReadTimer::~ReadTimer() {
  state_->report = nullptr;
  state_->timer.cancel();
}

void ReadTimer::note_heard() {
  if (state_->report) state_->finish();
}

}  // namespace stillalive
