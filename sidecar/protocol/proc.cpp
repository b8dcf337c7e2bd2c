#include "protocol/proc.hpp"

#include <array>

#include "base/text.hpp"

namespace stillalive {

std::optional<ProcStat> read_proc_stat(std::string_view line) {
  constexpr Duration tick = 10ms;  // USER_HZ is 100 on every architecture that Kubernetes runs on
  constexpr uint64_t most_ticks = uint64_t{1} << 38;
  // The process's name may hold anything, brackets and spaces too.
  const size_t name_end = line.rfind(") ");
  if (name_end == line.npos) return std::nullopt;
  line.remove_prefix(name_end + 2);
  std::array<std::string_view, 25> fields;  // numbered as in proc(5)
  for (size_t i = 3; i < fields.size(); ++i) fields.at(i) = take_until(line, ' ');
  const auto number = [&](size_t i) { return parse_number<uint64_t>(trim(fields.at(i))); };
  const auto parent = parse_number<int>(fields[4]);
  if (fields[3].size() != 1 || !parent || !number(23) || !number(24)) return std::nullopt;
  for (const size_t i : {14U, 15U, 22U}) {
    if (number(i).value_or(most_ticks) >= most_ticks) return std::nullopt;
  }
  return ProcStat{.state = fields[3].front(),
                  .parent = *parent,
                  .cpu = tick * static_cast<int64_t>(*number(14) + *number(15)),
                  .started = tick * static_cast<int64_t>(*number(22)),
                  .virtual_bytes = *number(23),
                  .resident_pages = *number(24)};
}

std::optional<Duration> read_run_queue_wait(std::string_view line) {
  take_until(line, ' ');
  const auto waited = parse_number<int64_t>(take_until(line, ' '));
  if (!waited || *waited < 0) return std::nullopt;
  return std::chrono::nanoseconds(*waited);
}

}  // namespace stillalive
