#include <csignal>

#include "cli/settings_input.hpp"
#include "daemon/keeper.hpp"
#include "daemon/worker.hpp"
#include "serve/listener.hpp"

namespace stillalive {
namespace {

int run(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // if inherited as ignored, waitpid could not report the worker's exit
  WorkerSetup setup{.input = gather_settings_input(arguments)};
  setup.settings = std::make_shared<const Settings>(load_settings_to_run(setup.input));
  load_libraries(*setup.settings);
  const Descriptor listener = open_listener(setup.settings->listen);
  if (const auto path = arguments.value("--record")) setup.recorder = std::make_unique<Recorder>(*path);
  setup.listener = listener.get();
  return keep(listener.get(), [&](Handover& handover) { work(setup, handover); });
}

}  // namespace

Command run_command() {
  auto options = settings_options();
  options.push_back(
      {"--record", "FILE",
       "Keep the latest of what the rule sees in FILE and FILE.1 (2 MiB each), to replay a verdict."});
  return {.name = "run", .summary = "Watch an app, and answer its probes.", .options = options, .run = run};
}

}  // namespace stillalive
