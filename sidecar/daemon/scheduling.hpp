#pragma once

namespace stillalive {

// Lets the calling thread go before the sidecar's others whenever the pod's share of a CPU comes round. It
// takes no privilege and no more CPU. Linux before 6.12 ignores it.
void ask_for_short_slices();

}  // namespace stillalive
