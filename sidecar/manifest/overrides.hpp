#pragma once

#include "manifest/injection.hpp"

namespace stillalive::manifest {

// Adds each KEY=VALUE of --set to the options. A setting that the rest of the pod depends on becomes the
// option that arranges for it. Throws InputError, with what a config file would get and never a value.
void add_overrides(InjectOptions& options, const std::vector<std::string>& assignments);

}  // namespace stillalive::manifest
