#include "observe/stacks.hpp"

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "observe/inspector.hpp"
#include "observe/process.hpp"

namespace stillalive {
namespace {

constexpr uint16_t inspector_port = 9229;
constexpr Duration time_for_jvm = 2s;  // it gives no sign when it has printed them all

struct Trigger {
  int signal;
  std::string_view needs;  // what a process that catches the signal would be
};

Trigger trigger_for(Runtime runtime) {
  switch (runtime) {
    case Runtime::jvm: return {SIGQUIT, "a JVM without -Xrs"};
    // Many Go servers take SIGQUIT for a request to shut down.
    case Runtime::go: return {SIGABRT, "a Go program"};
    // gunicorn's workers take SIGABRT away from faulthandler.
    case Runtime::python: return {SIGFPE, "Python with PYTHONFAULTHANDLER=1"};
    case Runtime::node: return {SIGUSR1, "Node"};
    case Runtime::off: break;
  }
  return {};
}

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
  if (holds_any(pid, tcp_listeners(inspector_port))) return inspector_port;

  const auto before = tcp_listeners();
  send_signal(pid, trigger_for(Runtime::node).signal);
  std::vector<TcpListener> added;
  const bool has_opened = wait_until(deadline, [&] {
    added = tcp_listeners();
    std::erase_if(added, [&](const TcpListener& each) { return std::ranges::count(before, each) > 0; });
    return !added.empty();
  });
  if (!has_opened)
    throw std::runtime_error("its inspector did not open: it is in a native call, or port 9229 is taken");
  if (added.front().is_loopback) return added.front().port;
  send_signal(pid, SIGKILL);
  throw std::runtime_error("it opened its inspector to the network, and was killed to close that");
}

}  // namespace

void take_stacks(const Settings& settings, OwnSockets& own, Time deadline) {
  const Trigger trigger = trigger_for(settings.stacks);
  auto processes = find_app(settings);
  if (processes.empty()) {
    return log::warn(
        "no stacks: the app's process is not visible; it needs a listener or app.process, a shared PID "
        "namespace, and the sidecar's runAsUser and runAsGroup");
  }
  // Any other process would die of the signal, and print nothing.
  std::erase_if(processes, [&](const AppProcess& each) { return !each.stat.catches(trigger.signal); });
  if (processes.empty()) return log::warn(fmt::format("no stacks: the app is not {}", trigger.needs));

  // Children first, since the end of their parent may be the end of the container.
  for (; !processes.empty() && Clock::now() < deadline; processes.pop_back()) {
    const auto& [pid, stat] = processes.back();
    const auto who = fmt::format("{} (pid {})", printable(stat.name), pid);
    const Time until = Clock::now() + (deadline - Clock::now()) / std::ssize(processes);
    try {
      if (settings.stacks == Runtime::node) {
        const std::string stack = read_node_stack(open_inspector(pid, until), own, until);
        for (std::string_view rest = stack; !rest.empty();)
          log::warn(fmt::format("stack of {}: {}", who, trim(take_until(rest, '\n'))));
      } else {
        print_in_app(pid, settings.stacks, until);
        log::warn(fmt::format("sent SIG{} to {}: look for its stacks in the app's log",
                              ::sigabbrev_np(trigger.signal), who));
      }
    } catch (const std::exception& error) {
      log::warn(fmt::format("no stacks of {}: {}", who, error.what()));
    }
  }
}

}  // namespace stillalive
