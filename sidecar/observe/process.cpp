#include "observe/process.hpp"

#include <unistd.h>

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

constexpr size_t most_entries = 4096;  // processes, and threads of each
constexpr size_t longest_command_line = 131072;
constexpr size_t most_descriptors = 512;  // of each process: a server opens its listener early

// This sidecar, another, or a shell that started one. Their command lines may contain app.process's value.
bool is_sidecar(std::string_view command_line, std::string_view own_command_line) {
  const auto program = command_line.substr(0, command_line.find('\0'));
  return command_line == own_command_line || program.substr(program.rfind('/') + 1) == "stillalive" ||
         command_line.find("--app.process") != command_line.npos ||
         command_line.find("STILLALIVE_APP_PROCESS") != command_line.npos;
}

std::string command_line_of(const std::string& folder) {
  return read_start(folder + "/cmdline", longest_command_line).value_or("");
}

bool has_in_command_line(const AppProcess& process, const std::string& text) {
  auto command_line = command_line_of(fmt::format("/proc/{}", process.pid));
  std::ranges::replace(command_line, '\0', ' ');
  return command_line.find(text) != std::string::npos;
}

// In a pod's shared PID namespace, 1 is the pause process, and each container's first process has no parent.
bool starts_container(const AppProcess& process) { return process.stat.parent == 0 && process.pid != 1; }

}  // namespace

std::string AppProcess::describe() const { return fmt::format("{} (pid {})", printable(stat.name), pid); }

std::string link_target(const std::string& path) {
  std::array<char, 1024> target{};
  return ::readlink(path.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : "";
}

std::optional<ProcStat> stat_of(const std::string& folder) {
  return read_proc_stat(read_start(folder + "/stat", 1024).value_or(""));
}

// The kernel lists listeners first, so the start of each table is enough.
std::vector<TcpListener> tcp_listeners() {
  const auto start_of = [](const char* path) { return read_start(path, 16384).value_or("") + '\n'; };
  return read_tcp_listeners(start_of("/proc/net/tcp") + start_of("/proc/net/tcp6"));
}

std::vector<uint64_t> listener_inodes(uint16_t port) {
  std::vector<uint64_t> inodes;
  for (const TcpListener& listener : tcp_listeners()) {
    if (listener.port == port) inodes.push_back(listener.inode);
  }
  return inodes;
}

bool holds_any(int pid, const std::vector<uint64_t>& socket_inodes) {
  const auto folder = fmt::format("/proc/{}/fd", pid);
  return std::ranges::any_of(numbers_in(folder, most_descriptors), [&](int descriptor) {
    const std::string target = link_target(fmt::format("{}/{}", folder, descriptor));
    return std::ranges::any_of(socket_inodes,
                               [&](uint64_t inode) { return target == fmt::format("socket:[{}]", inode); });
  });
}

std::vector<AppProcess> list_processes() {
  const auto own_command_line = command_line_of("/proc/self");
  std::vector<AppProcess> processes;
  for (const int pid : numbers_in("/proc", most_entries)) {
    const auto folder = fmt::format("/proc/{}", pid);
    const auto command_line = command_line_of(folder);
    if (command_line.empty() || is_sidecar(command_line, own_command_line)) continue;
    if (const auto stat = stat_of(folder)) processes.push_back({pid, *stat});
  }
  return processes;
}

std::vector<AppProcess> find_app(const Settings& settings) {
  const std::string& text = settings.app_process;
  std::vector<AppProcess> found, others = list_processes();
  const auto take = [&](const auto& belongs) {
    return std::erase_if(others, [&](const AppProcess& other) {
      const bool is_app = belongs(other);
      if (is_app) found.push_back(other);
      return is_app;
    });
  };
  if (!text.empty()) {
    take([&](const AppProcess& other) { return has_in_command_line(other, text); });
  } else if (!others.empty()) {
    const auto listeners = listener_inodes(settings.app_url->server.port);
    take([&](const AppProcess& other) { return holds_any(other.pid, listeners); });
    // Another user's descriptors are hidden. But if the pod has only one other container, that is the app.
    if (found.empty() && !listeners.empty() && std::ranges::count_if(others, starts_container) == 1)
      take(starts_container);
  }
  const auto is_child = [&](const AppProcess& other) {
    return std::ranges::count(found, other.stat.parent, &AppProcess::pid) > 0;
  };
  while (take(is_child) > 0) {
  }
  return found;
}

const ProcessReport& ProcessWatch::look(const Settings& settings, Time now) {
  std::map<int, Duration> cpu_times;
  std::map<int, Thread> threads;
  Duration cpu{};
  bool stays_runnable = false;
  for (const auto& [pid, process] : find_app(settings)) {
    cpu_times[pid] = process.cpu;
    cpu += std::max<Duration>(0s, process.cpu - cpu_times_[pid]);
    const auto folder = fmt::format("/proc/{}/task", pid);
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
  // A deadlocked app still uses a little CPU, for timers and garbage collection. A throttled computation also
  // uses little, but its thread never sleeps.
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
