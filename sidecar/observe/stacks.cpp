#include "observe/stacks.hpp"

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "observe/app_container.hpp"
#include "observe/inspector.hpp"
#include "observe/runtime.hpp"

namespace stillalive {
namespace {

constexpr uint16_t inspector_port = 9229;
constexpr Duration time_for_jvm = 2s;  // a JVM keeps running, so nothing shows when it has printed its stacks

bool wait_until(Time deadline, const auto& is_done) {
  for (; !is_done(); std::this_thread::sleep_for(20ms)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

void send_signal(int pid, int signal) {
  if (::kill(pid, signal) != 0)
    throw std::runtime_error(error_text(errno) + "; give the app and the sidecar the same runAsUser");
}

void print_in_app(int pid, Runtime runtime, Time deadline) {
  const rlimit no_core{};  // a core file would delay the restart, and put secrets on the node's disk
  ::prlimit(pid, RLIMIT_CORE, &no_core, nullptr);
  send_signal(pid, trigger_for(runtime).signal);
  wait_until(runtime == Runtime::jvm ? std::min(deadline, Clock::now() + time_for_jvm) : deadline, [pid] {
    const auto stat = stat_of(fmt::format("/proc/{}", pid));
    return !stat || stat->state == 'Z';
  });
}

// The inspector runs any code for whoever connects, so it must never listen beyond loopback.
uint16_t open_inspector(int pid, Time deadline) {
  for (const auto* file : {"cmdline", "environ"}) {
    const auto text = read_start(fmt::format("/proc/{}/{}", pid, file), 131072).value_or("");
    if (text.find("--inspect-port") != text.npos)
      throw std::runtime_error("--inspect-port could open the inspector to the network; leave it out");
  }
  if (holds_any(pid, listener_inodes(inspector_port))) return inspector_port;

  const auto before = tcp_listeners();
  const bool shows_descriptors = !link_target(fmt::format("/proc/{}/exe", pid)).empty();
  send_signal(pid, trigger_for(Runtime::node).signal);
  std::vector<TcpListener> added;
  const bool has_opened = wait_until(deadline, [&] {
    added = tcp_listeners();
    std::erase_if(added, [&](const TcpListener& each) {
      return std::ranges::count(before, each) > 0 || (shows_descriptors && !holds_any(pid, {each.inode}));
    });
    return !added.empty();
  });
  if (!has_opened)
    throw std::runtime_error("its inspector did not open: it is in a native call, or port 9229 is taken");
  if (added.front().is_loopback) return added.front().port;
  send_signal(pid, SIGKILL);
  throw std::runtime_error("it opened its inspector to the network, and was killed to close that");
}

void take_stacks_of(const AppProcess& process, Runtime runtime, OwnSockets& own, Time deadline) try {
  // Its id may have gone to another process while the ones before it were handled.
  const auto stat = stat_of(fmt::format("/proc/{}", process.pid));
  if (!stat || stat->started != process.stat.started) throw std::runtime_error("it has ended");
  if (runtime == Runtime::node) {
    const std::string stack = read_node_stack(open_inspector(process.pid, deadline), own, deadline);
    for (std::string_view rest = stack; !rest.empty();)
      log::warn(fmt::format("stack of {}: {}", process.describe(), trim(take_until(rest, '\n'))));
  } else {
    print_in_app(process.pid, runtime, deadline);
    log::warn(fmt::format("sent SIG{} to {}: look for its stacks in the app's log",
                          ::sigabbrev_np(trigger_for(runtime).signal), process.describe()));
  }
} catch (const std::exception& error) {
  log::warn(fmt::format("no stacks of {}: {}", process.describe(), error.what()));
}

}  // namespace

void take_stacks(const Settings& settings, const std::string& idle_loop, OwnSockets& own, Time deadline) try {
  auto processes = find_processes_to_signal(settings);
  // The inspector would stop in whichever callback came next, which has nothing to do with the hang.
  if (settings.stacks == Runtime::node && !idle_loop.empty())
    return log::warn(fmt::format("stack of {}: none; {}", processes.front().describe(), idle_loop));

  // Children first, since the end of their parent may be the end of the container.
  for (; !processes.empty() && Clock::now() < deadline; processes.pop_back()) {
    const Time until = Clock::now() + (deadline - Clock::now()) / std::ssize(processes);
    take_stacks_of(processes.back(), settings.stacks, own, until);
  }
} catch (const std::runtime_error& error) {
  log::warn(fmt::format("no stacks: {}", error.what()));
}

}  // namespace stillalive
