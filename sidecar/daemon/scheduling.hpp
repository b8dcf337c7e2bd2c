#pragma once

namespace stillalive {

// Asks the scheduler for short time slices, so that the calling thread runs before the sidecar's others when
// CPU is scarce. It needs no privilege and gets no more CPU. Linux before 6.12 ignores it.
void ask_for_short_slices();

}  // namespace stillalive
