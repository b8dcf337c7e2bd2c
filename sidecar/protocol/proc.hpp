#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/time.hpp"

namespace stillalive {

// /proc/PID/stat
struct ProcStat {
  char state = 0;
  int parent = 0;
  Duration cpu{};
  Duration started{};  // after boot
  uint64_t virtual_bytes = 0, resident_pages = 0;
};
std::optional<ProcStat> read_proc_stat(std::string_view line);

// /proc/PID/schedstat: how long the thread has waited for a CPU.
std::optional<Duration> read_run_queue_wait(std::string_view line);

}  // namespace stillalive
