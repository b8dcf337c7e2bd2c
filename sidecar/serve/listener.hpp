#pragma once

#include "base/file.hpp"
#include "base/url.hpp"

namespace stillalive {

// Throws InputError.
Descriptor open_listener(const HostPort& address);

}  // namespace stillalive
