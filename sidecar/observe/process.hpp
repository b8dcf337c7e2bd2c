#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/proc.hpp"
#include "report/report.hpp"
#include "settings/settings.hpp"

// The app's processes, from /proc.
namespace stillalive {

struct AppProcess {
  int pid = 0;
  ProcStat stat;

  std::string describe() const;  // "java (pid 7)"
};

// Every process that has a command line, except sidecars.
std::vector<AppProcess> list_processes();

// Those whose command line holds app.process or, without that setting, those that hold the listener of
// app.url. Then their descendants, so that parents come before their children.
std::vector<AppProcess> find_app(const Settings& settings);

std::optional<ProcStat> stat_of(const std::string& folder);
// Empty if it cannot be read.
std::string link_target(const std::string& path);
std::vector<TcpListener> tcp_listeners();
std::vector<uint64_t> listener_inodes(uint16_t port);
// Never true for a process of another user or group.
bool holds_any(int pid, const std::vector<uint64_t>& socket_inodes);

// Measures the app's use of the CPU. That can change a verdict, so it runs only if app.process is set.
class ProcessWatch {
 public:
  // `running` is about the time since the last look.
  const ProcessReport& look(const Settings& settings, Time now);
  const ProcessReport& report() const { return report_; }

 private:
  struct Thread {
    bool runnable = false;
    Duration waited{};
  };

  ProcessReport report_;
  std::map<int, Duration> cpu_times_;
  std::map<int, Thread> threads_;
  Time last_look_;
};

}  // namespace stillalive
