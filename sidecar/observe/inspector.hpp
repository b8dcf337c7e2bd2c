#pragma once

#include <string>

#include "base/time.hpp"
#include "client/own_sockets.hpp"

namespace stillalive {

// Pauses the Node whose inspector is on this port of 127.0.0.1, and closes the inspector again. Returns the
// innermost calls of its main thread, one a line. Throws std::exception, by `deadline` at the latest.
std::string read_node_stack(uint16_t port, OwnSockets& own, Time deadline);

}  // namespace stillalive
