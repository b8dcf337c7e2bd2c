#include "verdict/causes.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"

namespace stillalive {
namespace {

using enum Effect;

// clang-format off
constexpr auto cause_table = std::to_array<Cause>({
    {"answers",            progress,     "{count} answer{s} sent in the last {span}"},
    {"cleared",            progress,     "{count} abandoned request{s} cleared in the last {span}"},
    {"accepted",           progress,     "{count} connection{s} accepted in the last {span}"},
    {"health_answer",      progress,     "its last health request was answered"},
    {"process_running",    sign_of_life, "its process is running"},
    {"canary",             sign_of_life, "it still takes connections"},
    {"liveness_pass",      sign_of_life, "its liveness route passed"},
    {"calling_out",        sign_of_life, "it is calling another service"},
    {"transferring",       sign_of_life, "it is moving data for a client"},
    {"database_down",      excuse,       "the database is down"},
    {"dependency_asked",   excuse,       "the app is waiting for a dependency"},
    {"dependency_closed",  excuse,       "a dependency refuses the app's connections"},
    // These are read by name, by a clock or by readiness.
    {"database_unsure",    none,         "the check of the database is under way"},
    {"slots_leaked",       none,         "it counts requests that no connection holds"},
    {"slots_unsure",       none,         "its gauge of requests settles nothing"},
    {"kept_alive_answers", none,         "{count} answer{s} sent on connections that stay open"},
});
// clang-format on
static_assert(cause_table.size() <= most_causes);

}  // namespace

std::span<const Cause> causes() { return cause_table; }

size_t row_of(std::string_view cause) {
  return static_cast<size_t>(std::ranges::find(cause_table, cause, &Cause::name) - cause_table.begin());
}

std::string describe(const Signal& signal) {
  const bool one_second = std::chrono::abs(signal.span - 1s) < 100ms;
  return fmt::format(fmt::runtime(cause_table.at(row_of(signal.cause)).phrase),
                     fmt::arg("count", signal.count), fmt::arg("s", signal.count == 1 ? "" : "s"),
                     fmt::arg("port", signal.port),
                     fmt::arg("span", one_second ? "second" : describe(signal.span)));
}

}  // namespace stillalive
