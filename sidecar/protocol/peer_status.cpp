#include "protocol/peer_status.hpp"

#include "base/json.hpp"
#include "verdict/state.hpp"

namespace stillalive {

std::optional<PeerStatus> read_peer_status(std::string_view body) {
  // Bounds the parser's time and memory. A real status has far fewer than 2,000 elements.
  const auto structure =
      std::ranges::count_if(body, [](char byte) { return byte == '[' || byte == '{' || byte == ','; });
  if (body.size() > largest_peer_status || structure > 2000) return std::nullopt;
  const Json status = Json::parse(body, nullptr, false);
  if (!status.is_object()) return std::nullopt;
  const auto text = [&](const char* key) {
    const auto found = status.find(key);
    return found != status.end() && found->is_string() ? found->get<std::string>() : "";
  };
  const std::string state = text("state");
  if (std::ranges::count(state_names, state) == 0) return std::nullopt;
  const bool healthy = state == name(State::healthy);
  const auto ready = status.find("ready");
  return PeerStatus{text("instance"),
                    {.healthy = healthy,
                     .ready = ready != status.end() && ready->is_boolean() ? ready->get<bool>() : healthy}};
}

}  // namespace stillalive
