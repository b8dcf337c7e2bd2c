#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/format.hpp"
#include "cli/client.hpp"
#include "cli/command.hpp"
#include "cli/status_view.hpp"

namespace stillalive {
namespace {

constexpr Duration timeout = 5s;
constexpr Duration refresh_interval = 1s;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool on_a_screen() { return isatty(STDOUT_FILENO) == 1 && variable("TERM") != "dumb"; }

bool show(std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
}

std::string report(const Arguments& arguments) {
  const auto reply = ask_sidecar(arguments, "/status", timeout);
  try {
    if (reply.status != 200) throw NotAStatus(fmt::format("HTTP {}", reply.status));
    if (arguments.has("--json")) return status_as_json(reply.body, arguments.has("--watch"));
    return status_for_people(reply.body, on_a_screen() && variable("NO_COLOR").empty());
  } catch (const NotAStatus& error) {
    throw Unreachable(fmt::format("the answer is not a sidecar's status ({}); check --listen", error.what()));
  }
}

// Goes on while the sidecar is unreachable, since it may be restarting. A signal or a closed output ends it.
int watch(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  const std::string new_frame = json ? "" : on_a_screen() ? "\x1b[H\x1b[2J" : "\n";
  for (;; std::this_thread::sleep_for(refresh_interval)) {
    try {
      if (!show(new_frame + report(arguments))) return 1;
    } catch (const Unreachable& error) {
      if (!show(new_frame)) return 1;
      std::fputs(fmt::format("stillalive: {}; trying again\n", error.what()).c_str(), stderr);
    }
  }
}

int status(const Arguments& arguments) {
  if (arguments.has("--watch")) return watch(arguments);
  return show(report(arguments)) ? 0 : 1;
}

}  // namespace

Command status_command() {
  auto options = client_options();
  options.push_back({"--json", "", "Print /status as JSON; with --watch, one line each time."});
  options.push_back({"--watch", "", "Refresh every second until interrupted."});
  return {.name = "status",
          .summary = "Ask a running sidecar and explain its verdict.",
          .options = options,
          .run = status};
}

}  // namespace stillalive
