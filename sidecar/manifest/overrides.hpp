#pragma once

#include "manifest/injection.hpp"

namespace stillalive::manifest {

// Adds each KEY=VALUE of --set to the options. listen, mode and app.process affect the rest of the pod, so
// they act as --port, --observe and --process. Throws InputError, which never repeats a value.
void add_overrides(InjectOptions& options, const std::vector<std::string>& assignments);

}  // namespace stillalive::manifest
