#include "observe/process.hpp"

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "protocol/proc.hpp"

namespace stillalive {
namespace {

constexpr size_t most_entries = 4096;  // processes, and threads of each
constexpr size_t longest_command_line = 131072;

std::optional<ProcStat> stat_of(const std::string& folder) {
  return read_proc_stat(read_start(folder + "/stat", 1024).value_or(""));
}

// This sidecar, another, or a shell that started one: each may hold the text as a setting.
bool is_sidecar(std::string_view command_line, std::string_view own_command_line) {
  const auto program = command_line.substr(0, command_line.find('\0'));
  return command_line == own_command_line || program.substr(program.rfind('/') + 1) == "stillalive" ||
         command_line.find("--app.process") != command_line.npos ||
         command_line.find("STILLALIVE_APP_PROCESS") != command_line.npos;
}

}  // namespace

std::map<int, Duration> ProcessWatch::find_cpu_times(const std::string& text) const {
  const auto own_command_line = read_start(proc_ + "/self/cmdline", longest_command_line).value_or("");
  std::map<int, Duration> found;
  std::map<int, ProcStat> others;
  for (const int pid : numbers_in(proc_, most_entries)) {
    const auto folder = fmt::format("{}/{}", proc_, pid);
    auto command_line = read_start(folder + "/cmdline", longest_command_line).value_or("");
    if (command_line.empty() || is_sidecar(command_line, own_command_line)) continue;
    const auto stat = stat_of(folder);
    if (!stat) continue;
    std::ranges::replace(command_line, '\0', ' ');
    if (command_line.find(text) != std::string::npos) {
      found[pid] = stat->cpu;
    } else {
      others[pid] = *stat;
    }
  }
  const auto adopt = [&](const auto& other) {
    return found.contains(other.second.parent) && found.emplace(other.first, other.second.cpu).second;
  };
  while (std::erase_if(others, adopt) > 0) {
  }
  return found;
}

const ProcessReport& ProcessWatch::look(const std::string& text, Time now) {
  auto cpu_times = find_cpu_times(text);
  std::map<int, Thread> threads;
  Duration cpu{};
  bool stays_runnable = false;
  for (const auto& [pid, time] : cpu_times) {
    cpu += std::max<Duration>(0s, time - cpu_times_[pid]);
    const auto folder = fmt::format("{}/{}/task", proc_, pid);
    for (const int id : numbers_in(folder, most_entries)) {
      const auto stat = stat_of(fmt::format("{}/{}", folder, id));
      const auto waited =
          read_run_queue_wait(read_start(fmt::format("{}/{}/schedstat", folder, id), 256).value_or(""));
      const Thread before = threads_[id];
      const Thread& thread = threads[id] = {stat && stat->state == 'R', waited.value_or(before.waited)};
      report_.run_queue_wait += std::max<Duration>(0s, thread.waited - before.waited);
      stays_runnable = stays_runnable || (thread.runnable && before.runnable);
    }
  }
  // Timers and collectors tick on in a deadlocked app, so a little CPU is not enough. A throttled computation
  // gets little too, but its thread never sleeps.
  report_.running = stays_runnable || (cpu > 20ms && cpu * 10 >= now - last_look_);
  report_.visible = !cpu_times.empty();
  report_.cpu += cpu;
  last_look_ = now;
  if (report_.visible) {  // a failed listing must not make the next one count everything again
    cpu_times_ = std::move(cpu_times);
    threads_ = std::move(threads);
  }
  return report_;
}

}  // namespace stillalive
