#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace stillalive {

// /proc/PID/stat
struct ProcStat {
  std::string name;
  char state = 0;
  int parent = 0;
  Duration cpu{};
  Duration started{};  // after boot
  uint64_t virtual_bytes = 0, resident_pages = 0;
  uint64_t handled_signals = 0;  // a mask whose lowest bit is signal 1

  bool catches(int signal) const { return (handled_signals >> (signal - 1) & 1) != 0; }
};
std::optional<ProcStat> read_proc_stat(std::string_view line);

// /proc/PID/schedstat: how long the thread has waited for a CPU.
std::optional<Duration> read_run_queue_wait(std::string_view line);

// /proc/net/snmp: how many TCP connections have been refused or have timed out.
std::optional<uint64_t> read_failed_connects(std::string_view table);

// /proc/net/tcp and tcp6, without their connections.
struct TcpListener {
  uint16_t port = 0;
  bool is_loopback = false;  // 127.0.0.1
  uint64_t inode = 0;

  bool operator==(const TcpListener&) const = default;
};
std::vector<TcpListener> read_tcp_listeners(std::string_view table);
// The same tables: the ports of connections, open or lately closed, whose two ends have one address.
std::set<uint16_t> read_ports_used_within_host(std::string_view table);

// /proc/net/unix: the inodes of the listeners that have a file.
std::vector<uint64_t> read_unix_listeners(std::string_view table);

}  // namespace stillalive
