#include "cli/client.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "cli/settings_input.hpp"
#include "client/call.hpp"

namespace stillalive {

std::vector<Option> client_options() {
  return {{"--listen", "[HOST]:PORT", "Where the sidecar listens. Also STILLALIVE_LISTEN. Default: :17070"},
          {"--config", "FILE", "The sidecar's config file, for its listen setting. Also STILLALIVE_CONFIG."}};
}

Duration parse_timeout(std::string_view text) try {
  return parse_duration(text);
} catch (const InputError& error) {
  throw InputError(fmt::format("--timeout: {}", error.what()));
}

Reply ask_sidecar(const Arguments& arguments, std::string_view path, Duration timeout) {
  HostPort server = load_listen_address(gather_settings_input(arguments));
  if (server.host.empty() || server.host == "0.0.0.0" || server.host == "::") server.host = "localhost";
  Network network;
  Reply reply;
  std::string trouble = fmt::format("no answer within {}", describe(timeout));
  const Call call(network,
                  {.kind = Request::Kind::fetch,
                   .url = {.server = server, .target = std::string(path)},
                   .body_limit = size_t{1} << 20,
                   .on_body = [&](std::string_view bytes) { reply.body += bytes; }},
                  [&](const Outcome& outcome) {
                    reply.status = outcome.status;
                    trouble = outcome.answer.text;
                    network.loop.stop();
                  });
  network.loop.set_alarm(Clock::now() + timeout, [&] { network.loop.stop(); });
  network.loop.run();
  if (reply.status != 0) return reply;
  throw Unreachable(
      fmt::format("no sidecar at {}: {}; is it running, and is --listen right?", server.text(), trouble));
}

}  // namespace stillalive
