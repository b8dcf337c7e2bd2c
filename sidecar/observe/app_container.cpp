#include "observe/app_container.hpp"

#include <csignal>
#include <set>

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "observe/runtime.hpp"

namespace stillalive {
namespace {

using Containers = std::set<std::string>;

constexpr size_t longest_socket_table = 1 << 20;

// Identifies a container by the id of its first mount: each has its own, and any user may read them.
std::string container_of(const AppProcess& process) {
  const std::string mounts = read_start(fmt::format("/proc/{}/mountinfo", process.pid), 32).value_or("");
  return mounts.substr(0, mounts.find(' '));
}

Containers containers_of(const std::vector<AppProcess>& processes, const auto& counts) {
  Containers containers;
  for (const AppProcess& process : processes) {
    if (counts(process)) containers.insert(container_of(process));
  }
  return containers;
}

Containers common(Containers some, const Containers& others) {
  std::erase_if(some, [&](const std::string& each) { return !others.contains(each); });
  return some;
}

// The listeners that could be behind a front end: those that are called from within the pod.
std::vector<uint64_t> inner_listeners(uint16_t app_port) {
  const auto table = [](const char* path) {
    return read_start(path, longest_socket_table).value_or("") + '\n';
  };
  const auto called = read_ports_used_within_host(table("/proc/net/tcp") + table("/proc/net/tcp6"));
  auto inodes = read_unix_listeners(table("/proc/net/unix"));
  for (const TcpListener& listener : tcp_listeners()) {
    if (listener.port != app_port && called.contains(listener.port)) inodes.push_back(listener.inode);
  }
  return inodes;
}

std::string names_of(const std::vector<AppProcess>& processes, Containers left) {
  std::string names;
  for (const AppProcess& process : processes) {
    if (left.erase(container_of(process)) > 0) names += (names.empty() ? "" : " and ") + process.describe();
  }
  return names;
}

// `named` are the processes of the runtime that app.process, or else app.url's listener, selects.
std::string choose_container(const Settings& settings, const std::vector<AppProcess>& named) {
  const auto all = list_processes();
  const auto any = [](const AppProcess&) { return true; };
  auto of_runtime = all;
  std::erase_if(of_runtime, [&](const AppProcess& each) {
    const bool has_apps_user = ::kill(each.pid, 0) == 0;
    return !has_apps_user || !is_of_runtime(each, settings.stacks);
  });
  const uint16_t port = settings.app_url->server.port;
  const auto holds = [](std::vector<uint64_t> inodes) {
    return [inodes = std::move(inodes)](const AppProcess& each) { return holds_any(each.pid, inodes); };
  };
  const Containers candidates = containers_of(named, any);
  const Containers in_front = common(containers_of(all, holds(listener_inodes(port))), candidates);
  Containers behind = containers_of(of_runtime, holds(inner_listeners(port)));
  // A proxy in front of the app looks like an app that calls a proxy. Only app.process tells them apart.
  if (!settings.app_process.empty()) behind = common(behind, candidates);

  Containers serving = in_front;
  serving.insert(behind.begin(), behind.end());
  if (serving.size() == 1 && candidates.contains(*serving.begin())) return *serving.begin();
  if (serving.size() > 1) {
    throw std::runtime_error(
        fmt::format("{} are in different containers, and each could be the app; set app.process to text that "
                    "only the app's command line has",
                    names_of(of_runtime, serving)));
  }
  // The app may hang before it listens, or its descriptors may be hidden.
  if (candidates.size() == 1 && containers_of(of_runtime, any).size() <= 1) return *candidates.begin();
  throw std::runtime_error(fmt::format(
      "{} is not seen to serve port {}, so another container could be the app; check app.process, "
      "and give the app and the sidecar the same runAsGroup",
      named.front().describe(), port));
}

}  // namespace

std::vector<AppProcess> find_processes_to_signal(const Settings& settings) {
  auto processes = find_app(settings);
  if (processes.empty()) {
    throw std::runtime_error(
        "the app's process is not visible; it needs a listener or app.process, a shared PID namespace, and "
        "the sidecar's runAsUser and runAsGroup");
  }
  const std::string first = processes.front().describe();
  const Trigger trigger = trigger_for(settings.stacks);
  // A process that does not catch the signal would die of it, and print nothing.
  std::erase_if(processes, [&](const AppProcess& each) {
    return !is_of_runtime(each, settings.stacks) || !each.stat.catches(trigger.signal);
  });
  if (processes.empty()) {
    throw std::runtime_error(fmt::format(
        "{} is not {}; if that is not the app but its front end or a neighbour, set app.process to "
        "text that only the app's command line has",
        first, trigger.needs));
  }
  const std::string container = choose_container(settings, processes);
  std::erase_if(processes, [&](const AppProcess& each) { return container_of(each) != container; });
  std::ranges::sort(processes, {},
                    [](const AppProcess& each) { return std::pair(each.stat.started, each.pid); });
  return processes;
}

}  // namespace stillalive
