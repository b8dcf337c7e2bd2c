#include "observe/peers.hpp"

#include "protocol/peer_status.hpp"

namespace stillalive {
namespace {

constexpr size_t most_asked = 8;
constexpr Duration between_polls = 1s;
constexpr Duration time_allowed = 300ms;  // for DNS, and again for the answers

}  // namespace

Time PeerWatch::poll(const Settings& settings, Time now) {
  if (current_ && now - began_ >= time_allowed) {
    finish();
    return now;
  }
  if (current_) return began_ + time_allowed;
  if (latest_ && now - began_ < between_polls) return began_ + between_polls;

  const HostPort& peers = *settings.peers;
  const Network::Name& name = network_.look_up(peers.host);
  const bool dns_is_late = name.resolving && now - name.asked_at >= time_allowed;
  if (name.resolving && !dns_is_late) return now + 20ms;
  began_ = now;
  current_ = PeerPoll{.resolved = name.confirmed && !(dns_is_late && now - name.asked_at > 5s)};
  if (current_->resolved) ask(name, peers.port != 0 ? peers.port : settings.listen.port);
  if (unanswered_ > 0) return now + time_allowed;
  finish();
  return now;
}

void PeerWatch::ask(const Network::Name& name, uint16_t port) {
  // A dual-stack Service lists each pod twice.
  const auto is_v6 = [](const std::string& ip) { return ip.find(':') != ip.npos; };
  std::vector<std::string> hosts = name.ips;
  std::erase_if(hosts, [&](const std::string& ip) { return is_v6(ip) != is_v6(name.ips.front()); });
  std::erase(hosts, own_host_);
  std::ranges::shuffle(hosts, random_);
  hosts.resize(std::min(hosts.size(), most_asked));
  for (const auto& host : hosts) ask_one(host, port);
}

void PeerWatch::ask_one(const std::string& host, uint16_t port) {
  const auto body = std::make_shared<std::string>();
  Request request{.kind = Request::Kind::fetch,
                  .url = {.server = {host, port}, .target = "/status?brief"},
                  .body_limit = largest_peer_status,
                  .on_body = [body](std::string_view bytes) { *body += bytes; }};
  ++current_->asked;
  ++unanswered_;
  calls_.emplace_back(network_, std::move(request), [this, body, host](const Outcome& outcome) {
    const auto status = outcome.answer.kind == Answer::Kind::pass ? read_peer_status(*body) : std::nullopt;
    if (status && status->instance == instance_) {
      own_host_ = host;
      --current_->asked;
    } else if (status) {
      current_->reports.push_back(status->report);
    }
    if (--unanswered_ > 0) return;
    finish();
    on_change_();
  });
}

void PeerWatch::finish() {
  latest_ = std::exchange(current_, std::nullopt);
  calls_.clear();
  unanswered_ = 0;
}

void PeerWatch::rest() {
  finish();
  latest_.reset();
}

}  // namespace stillalive
