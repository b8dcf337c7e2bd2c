#include "observe/threads.hpp"

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "observe/runtime.hpp"

namespace stillalive {
namespace {

constexpr size_t most_threads = 2048;
constexpr size_t most_ports = 4;

// `wchan` names the kernel function in which a thread sleeps. For another user's thread it reads "0".
std::string_view slept_on(std::string_view wchan) {
  constexpr auto causes = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"futex", " on a lock"},
      {"lock_inode", " on a file lock"},
      {"poll", " in poll"},
      {"select", " in poll"},
      {"accept", " in accept"},
      {"nanosleep", " on a timer"},
      {"pipe_write", " on a full pipe"},
      {"pipe", " on a pipe"},
      {"do_wait", " on a child process"},
      {"wait_woken", " on a socket"},
      {"sk_", " on a socket"},
      {"unix_", " on a socket"},
  });
  for (const auto& [function, cause] : causes) {
    if (wchan.find(function) != wchan.npos) return cause;
  }
  return "";
}

// A Node that is blocked in execSync sleeps in poll too, but leaves new requests unread.
bool reads_requests(const SocketSample& sample) {
  const auto is_ignored = [](const Socket& socket) {
    const bool is_inbound = socket.is_client() || socket.role == Socket::Role::own;
    return is_inbound && socket.unread > 0 && socket.read() == 0 && socket.since_received > 50ms;
  };
  const auto has_callers = [](const InnerQueue& queue) { return !queue.callers.empty(); };
  return std::min(sample.queue_before, sample.queue_after) == 0 &&
         std::ranges::none_of(sample.open, is_ignored) &&
         std::ranges::none_of(sample.inner_queues, has_callers);
}

// Idle connections to a database, beside requests that wait, point to a pool that is deadlocked or leaked.
std::string describe_calls(const SocketSample& sample) {
  struct Count {
    int waiting = 0, idle = 0;
  };
  std::map<uint16_t, Count> ports;
  for (const Socket& socket : sample.open) {
    if (socket.is_client() || socket.role == Socket::Role::own || socket.phase > Socket::Phase::open)
      continue;
    if (ports.size() == most_ports && !ports.contains(socket.port)) continue;
    Count& count = ports[socket.port];
    ++(awaits_reply(socket, 24h) ? count.waiting : count.idle);
  }
  if (ports.empty()) return "it has no connection to a service, so its requests await something in the app";
  std::string text;
  for (const auto& [port, count] : ports) {
    text += fmt::format("{} to port {}: {} waiting for a reply, {} idle", text.empty() ? "connections" : ";",
                        port, count.waiting, count.idle);
  }
  return text;
}

}  // namespace

void ThreadWatch::note(const Observation& seen) {
  if (text_.empty() || !seen.sockets) return;
  connections_ = reads_requests(*seen.sockets) ? std::optional(describe_calls(*seen.sockets)) : std::nullopt;
}

const std::string& ThreadWatch::explain(bool is_needed, const Settings& settings, Time now) {
  if (!is_needed) {
    text_.clear();
    idle_loop_.clear();
    connections_.reset();
    runnable_.clear();
  } else if (now >= next_look_) {
    look(settings);
    // With very many threads, look less often: it takes at most a hundredth of the time.
    next_look_ = now + std::clamp<Duration>((Clock::now() - now) * 100, settings.limits.period(), 10s);
  }
  return text_;
}

void ThreadWatch::look(const Settings& settings) {
  const auto was_runnable = std::exchange(runnable_, {});
  const auto processes = find_app(settings);
  std::map<std::pair<bool, std::string>, int> counts;  // main threads first, then by activity
  size_t room = most_threads;
  int loops = 0, idle_loops = 0;
  for (const AppProcess& process : processes) {
    const int pid = process.pid;
    for (const int id : numbers_in(fmt::format("/proc/{}/task", pid), room)) {
      --room;
      const auto folder = fmt::format("/proc/{}/task/{}", pid, id);
      const char state = stat_of(folder).value_or(ProcStat{.state = 'Z'}).state;
      if (state == 'Z') continue;
      if (state == 'R') runnable_.insert(id);
      std::string activity = "sleeping";
      if (state == 'R') activity = was_runnable.contains(id) ? "spinning" : "running";
      if (state == 'D') activity = "blocked in the kernel";
      if (state == 'T' || state == 't') activity = "stopped";
      if (state == 'S') activity += slept_on(read_start(folder + "/wchan", 128).value_or(""));
      ++counts[{id != pid, activity}];
      if (id != pid || !connections_ || !is_of_runtime(process, Runtime::node)) continue;
      ++loops;
      if (activity == "sleeping in poll") ++idle_loops;
    }
  }
  text_.clear();
  idle_loop_.clear();
  // Node's other threads always sleep on a lock, which would suggest a deadlock among them.
  if (loops > 0 && idle_loops == loops) {
    idle_loop_ = "the event loop is idle, and no function is running; " + *connections_;
    text_ = fmt::format("{}: {}", printable(processes.front().stat.name), idle_loop_);
    return;
  }
  for (const auto& [kind, count] : counts) {
    const auto& [is_other, activity] = kind;
    text_ += text_.empty() ? printable(processes.front().stat.name) + ": " : ", ";
    if (is_other || processes.size() > 1) text_ += fmt::format("{} ", count);
    text_ += fmt::format("{}thread{} {}", is_other ? "" : "main ", count == 1 ? "" : "s", activity);
  }
}

}  // namespace stillalive
