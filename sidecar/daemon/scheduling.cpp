#include "daemon/scheduling.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace stillalive {

void ask_for_short_slices() {
  // sched_attr, whose header clashes with glibc's.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime = 100'000;  // nanoseconds, the least allowed; a probe needs less
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace stillalive
