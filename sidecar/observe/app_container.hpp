#pragma once

#include "observe/process.hpp"

namespace stillalive {

// The processes that may be signalled for stacks: those in the app's own container that run the runtime in
// liveness.stacks, parents first. If they are not certain, throws a std::runtime_error that says what to set.
std::vector<AppProcess> find_processes_to_signal(const Settings& settings);

}  // namespace stillalive
