#include "verdict/causes.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"

namespace stillalive {
namespace {

using enum Effect;
constexpr bool backlog = true;

// clang-format off
constexpr auto cause_table = std::to_array<Cause>({
    // Cause               On the ladder  Off it        Phrase
    {"prompt_pass",        pass,         sign_of_life, "its liveness route passed"},
    {"busy_pass",          pass,         sign_of_life, "its liveness route passed after {span}, with clients served"},
    {"answers",            progress,     progress,     "{count} answer{s} sent in the last {span}"},
    {"cleared",            progress,     progress,     "{count} abandoned request{s} cleared in the last {span}", backlog},
    {"vanished",           progress,     none,         "{count} departed client{s} written to in the last {span}", backlog},
    {"streams",            progress,     none,         "{count} stream{s} fed in the last {span}"},
    {"back_end",           progress,     none,         "its back end took {count} queued request{s} in the last {span}", backlog},
    {"late_pass",          progress,     sign_of_life, "its liveness route passed, but after {span}"},
    {"side_answers",       sign_of_life, progress,     "{count} answer{s} sent on other ports in the last {span}"},
    {"accepted",           sign_of_life, progress,     "{count} connection{s} accepted in the last {span}", backlog},
    {"liveness_error",     sign_of_life, none,         "its liveness route answers, with errors"},
    {"health_answer",      sign_of_life, progress,     "its last health request was answered"},
    {"process_running",    sign_of_life, sign_of_life, "its process is running"},
    {"canary",             sign_of_life, sign_of_life, "it still takes connections"},
    {"calling_out",        sign_of_life, sign_of_life, "it is calling another service"},
    {"transferring",       sign_of_life, sign_of_life, "it is moving data for a client"},
    {"database_down",      proof,        excuse,       "the database is down"},
    {"unreachable",        proof,        none,         "the dependency on {port} takes no connection"},
    {"queue_moves",        proof,        none,         "the request waits in a queue that moves"},
    {"lasting_wait",       excuse,       none,         "the app is waiting for {port}: {count} connection{s}, the oldest for {age}"},
    {"refusal",            excuse,       none,         "a service on {port} refuses the app"},
    {"migrating",          excuse,       none,         "the app is at work with a dependency"},
    {"dependency_asked",   none,         excuse,       "the app is waiting for {port}: {count} connection{s}, the oldest for {age}"},
    {"dependency_closed",  none,         excuse,       "a dependency refuses the app's connections"},
    // These are read by name, by a clock or by readiness.
    {"database_unsure",    none,         none,         "the check of the database is under way"},
    {"slots_leaked",       none,         none,         "it counts requests that no connection holds"},
    {"slots_unread",       none,         none,         "its gauge of requests could not be read"},
    {"old_requests",       none,         none,         "requests have waited since {age} ago"},
    {"unanswered",         none,         none,         "clients have gone unanswered for {age}"},
    {"request_wait",       none,         none,         "a new request would wait {age}"},
    {"long_wait",          none,         none,         "new requests have had to wait"},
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
                     fmt::arg("port", signal.port != 0 ? fmt::format("port {}", signal.port) : "some port"),
                     fmt::arg("age", describe(signal.span)),
                     fmt::arg("span", one_second ? "second" : describe(signal.span)));
}

}  // namespace stillalive
