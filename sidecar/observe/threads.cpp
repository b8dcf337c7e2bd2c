#include "observe/threads.hpp"

#include "base/file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "observe/process.hpp"

namespace stillalive {
namespace {

constexpr size_t most_threads = 2048;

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

}  // namespace

const std::string& ThreadWatch::explain(bool is_needed, const Settings& settings, Time now) {
  if (!is_needed) {
    text_.clear();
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
  for (const auto& [pid, process] : processes) {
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
    }
  }
  text_.clear();
  for (const auto& [kind, count] : counts) {
    const auto& [is_other, activity] = kind;
    text_ += text_.empty() ? printable(processes.front().stat.name) + ": " : ", ";
    if (is_other || processes.size() > 1) text_ += fmt::format("{} ", count);
    text_ += fmt::format("{}thread{} {}", is_other ? "" : "main ", count == 1 ? "" : "s", activity);
  }
}

}  // namespace stillalive
