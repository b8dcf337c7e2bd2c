#include <fcntl.h>

#include <csignal>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "cli/sources.hpp"
#include "process/keeper.hpp"
#include "process/worker.hpp"
#include "serve/listener.hpp"

namespace stillalive {
namespace {

Descriptor open_recording(const std::optional<std::string>& path) {
  if (!path) return Descriptor();
  Descriptor file(
      ::open(path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0644));
  const int error = errno;
  if (!file)
    throw InputError(fmt::format("--record: cannot write {}: {}", printable(*path), error_text(error)));
  return file;
}

int run(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // if it was inherited as ignored, the worker's death would go unseen
  WorkerSetup setup{.sources = gather_sources(arguments)};
  setup.settings = std::make_shared<const Settings>(load_settings(setup.sources));
  load_libraries(*setup.settings);
  const Descriptor listener = open_listener(setup.settings->listen);
  const Descriptor recording = open_recording(arguments.value("--record"));
  setup.listener = listener.get();
  setup.recording = recording.get();
  return keep(listener.get(), [&](Handover& handover) { work(setup, handover); });
}

}  // namespace

Command run_command() {
  auto options = settings_options();
  options.push_back(
      {"--record", "FILE", "Write all that the rule sees to a file (at most 256 MiB), to replay a verdict."});
  return {.name = "run", .summary = "Watch an app, and answer its probes.", .options = options, .run = run};
}

}  // namespace stillalive
