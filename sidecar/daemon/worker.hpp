#pragma once

#include <memory>

#include "daemon/handover.hpp"
#include "daemon/recorder.hpp"

namespace stillalive {

struct WorkerSetup {
  SettingsInput input;
  std::shared_ptr<const Settings> settings;
  int listener = -1;
  std::unique_ptr<Recorder> recorder;  // for `run --record`
};

// Starts the serving thread, and watches on this one until a signal ends the process.
[[noreturn]] void work(const WorkerSetup& setup, Handover& handover);

// Loads the shared libraries that the URLs need now, so that a missing one is reported with the settings.
// Throws InputError.
void load_libraries(const Settings& settings);

}  // namespace stillalive
