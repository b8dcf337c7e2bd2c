#include "base/time.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};
constexpr std::array<Unit, 4> units{{{"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

std::string_view take_span(std::string_view& text, std::string_view characters) {
  const auto span = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(span.size());
  return span;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  if (text.starts_with('-')) throw InputError("a duration cannot be negative; write one such as 30s");
  if (text.size() < 12 && parse_number<double>(text) && text.find_first_of("nNeEiI") == text.npos) {
    throw InputError(fmt::format("the duration {0} has no unit; write {0}s or {0}ms", text));
  }
  double total = 0;
  do {
    const auto count = parse_number<double>(take_span(text, "0123456789."));
    const auto* unit = std::ranges::find(units, take_span(text, "hms"), &Unit::name);
    if (!count || unit == units.end())
      throw InputError("not a duration; write one such as 800ms, 30s or 1m30s");
    total += *count * seconds(unit->length);
  } while (!text.empty());
  if (total > seconds(longest_duration)) throw InputError("the duration is too long; write at most 24h");
  return std::chrono::milliseconds(std::llround(total * 1000));
}

std::string write_duration(Duration duration) {
  if (duration >= 1ms && duration < 1s) return fmt::format("{}ms", duration / 1ms);
  std::string text;
  if (duration >= 1h) text += fmt::format("{}h", duration / 1h);
  if (duration % 1h >= 1min) text += fmt::format("{}m", duration % 1h / 1min);
  const auto milliseconds = duration % 1min / 1ms;
  if (milliseconds > 0 || text.empty()) text += fmt::format("{}s", static_cast<double>(milliseconds) / 1000);
  return text;
}

std::string describe(Duration duration) {
  if (duration < 10ms) return fmt::format("{:.2g} ms", std::round(seconds(duration) * 1e4) / 10);
  if (duration < 1s) return fmt::format("{} ms", duration / 1ms);
  if (duration < 1min) return fmt::format("{:g} s", static_cast<double>(duration / 100ms) / 10);
  if (duration % 1min < 1s) return fmt::format("{} min", duration / 1min);
  return fmt::format("{} min {} s", duration / 1min, duration % 1min / 1s);
}

std::string write_time(WallTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const auto rest = time - day;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, rest / 1h, rest % 1h / 1min, rest % 1min / 1s, rest % 1s / 1ms);
}

}  // namespace stillalive
