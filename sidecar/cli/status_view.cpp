#include "cli/status_view.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace stillalive {
namespace {

constexpr int deepest_nesting = 16;
constexpr size_t changes_shown = 8;
constexpr size_t sparkline_columns = 60;
constexpr size_t longest_text = 1000;
constexpr int trouble_colour = 91;

struct Look {
  std::string_view state;
  std::string_view mark;
  int colour;  // an SGR code
};
// From best to worst: a column of the timeline shows the worst state in it.
constexpr std::array<Look, 8> looks{{{"unknown", "?", 39},
                                     {"healthy", ".", 32},
                                     {"starting", "^", 36},
                                     {"busy", "b", 33},
                                     {"waiting", "w", 34},
                                     {"failing", "f", 35},
                                     {"stalled", "s", 91},
                                     {"dead", "X", 31}}};

size_t look_of(std::string_view state) {
  return static_cast<size_t>(std::ranges::find(looks, state, &Look::state) - looks.begin()) % looks.size();
}

// These accept a missing or mistyped field, so that a sidecar of another version can still be shown.
std::string text(const Json& value) {
  if (value.is_string()) return printable(value.get_ref<const std::string&>(), longest_text);
  return value.is_number() ? write_json(value) : "";
}
std::string text(const Json& object, const char* key) { return text(field(object, key)); }

bool is_true(const Json& object, const char* key) { return field(object, key) == true; }

std::optional<double> number(const Json& object, const char* key) {
  const auto& value = field(object, key);
  if (!value.is_number()) return std::nullopt;
  return std::clamp(value.get<double>(), 0.0, 1e9);  // so that it fits a Duration
}

std::string in_words(double count) {
  const auto duration = std::chrono::round<Duration>(std::chrono::duration<double>(count));
  return duration < 2h ? describe(duration) : fmt::format("{} h {} min", duration / 1h, duration % 1h / 1min);
}

std::string span(const Json& object, const char* key) {
  const auto count = number(object, key);
  return count ? in_words(*count) : "";
}

// "2026-01-02T03:04:05.678Z" as "2026-01-02 03:04:05 UTC".
std::string moment(const Json& object, const char* key) {
  const auto time = text(object, key);
  return time.size() < 19 ? time : fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 8));
}

// The pattern with its parts filled in, or nothing when the first part is missing.
std::string phrase(std::string_view pattern, const std::string& first, const auto&... rest) {
  return first.empty() ? "" : fmt::format(fmt::runtime(pattern), first, rest...);
}

std::string lag_text(const Json& facts) {
  const auto worst = number(facts, "lag_max_seconds");
  if (worst && number(facts, "lag_seconds") > worst) {
    return span(facts, "lag_seconds") + " (the latest sample, over 10 s ago)";
  }
  return span(facts, "lag_seconds") + phrase(" (worst of the last 10 s: {})", span(facts, "lag_max_seconds"));
}

std::string process_text(const Json& process) {
  if (process.is_null()) return "";
  if (!is_true(process, "visible")) return "not visible; is shareProcessNamespace on?";
  return is_true(process, "running") ? "on a CPU, or waiting for one" : "asleep";
}

class View {
 public:
  explicit View(bool colour) : colour_(colour) {}

  std::string render(const Json& status) && {
    verdict(status);
    heading("Evidence");
    evidence(field(status, "evidence"));
    timeline(field(status, "timeline"));
    last_death(field(status, "last_death"));
    history(field(status, "history"));
    return std::move(out_);
  }

 private:
  std::string styled(std::string_view words, int code) const {
    return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, words) : std::string(words);
  }
  std::string state_name(const Json& change) const {
    const auto state = text(change, "state");
    return styled(fmt::format("{:8}", state), looks.at(look_of(state)).colour);
  }
  void heading(std::string_view words) { out_ += fmt::format("\n{}\n", styled(words, 1)); }
  void line(std::string_view label, std::string_view value) {
    if (!value.empty()) out_ += fmt::format("  {:<17}{}\n", label, value);
  }
  void lines(std::string_view label, const Json& values) {
    for (const Json& value : values) line(label, text(value));
  }

  void verdict(const Json& status) {
    // A sidecar of an older version has no summary.
    const auto& summary = field(status, "summary");
    const auto state = text(status, "state") + phrase(" ({})", text(status, "reason"));
    const auto condition = summary.is_null() ? state : text(summary, "condition");
    const auto first_line =
        summary.is_null() ? state + phrase(": {}", text(status, "message")) : text(summary, "line");
    const int colour = condition == state ? looks.at(look_of(text(status, "state"))).colour : trouble_colour;
    out_ += styled(first_line.substr(0, condition.size()), colour) +
            first_line.substr(std::min(condition.size(), first_line.size())) + "\n\n";
    const auto outcome = [&](const char* key, const char* probe) {
      if (is_true(field(status, "redirected"), probe)) return std::string("redirected to the app");
      return is_true(status, key) ? styled("passes", 32) : styled("fails", 31);
    };
    line("App", text(status, "app_url"));
    lines("Tuned", field(status, "annotations", "tuned"));
    lines("Bad annotation", field(status, "annotations", "problems"));
    line("State", state + phrase(" for {}", span(status, "for_seconds")) +
                      phrase(", since {}", moment(status, "since")));
    line("Last check", text(status, "message"));
    line("Liveness", outcome("live", "liveness"));
    line("Readiness", outcome("ready", "readiness") + phrase(" ({})", text(status, "ready_message")));
    line("Request wait",
         number(status, "request_wait_seconds") ? span(status, "request_wait_seconds") : "unknown");
    const auto share = number(status, "loop_utilization");
    line("Loop utilization", share ? fmt::format("{:.0f}%", *share * 100) : "unknown");
  }

  void evidence(const Json& facts) {
    if (text(facts, "sockets") == "unavailable") {
      line("Sockets", "cannot be read here, so only liveness.stuck_after applies");
    } else if (field(facts, "listening") == false) {
      line("Sockets", "nothing listens on the app's port");
    }
    line("Health request", phrase("{} late", span(facts, "request_late_seconds")));
    line("Last answer", text(facts, "last_answer"));
    recency("Progress", text(facts, "progress"), number(facts, "no_progress_seconds"));
    recency("Sign of life", text(facts, "sign_of_life"), number(facts, "no_sign_of_life_seconds"));
    line("To blame", text(facts, "blame"));
    line("Loop lag", lag_text(facts));
    line("Accept queue",
         phrase("{} of {}", text(facts, "accept_queue_length"), text(facts, "accept_queue_limit")));
    line("Clients",
         phrase("{} connected; {} waiting for an answer, {} gave up", text(facts, "client_connections"),
                text(facts, "waiting_requests"), text(facts, "abandoned_requests")));
    const auto& database = field(facts, "database");
    line("Database", text(database, "outcome") + phrase(": {}", text(database, "message")));
    line("Process", process_text(field(facts, "process")));
    const auto& peers = field(facts, "peers");
    line("Peers", phrase("{} asked, {} answered, {} healthy", text(peers, "asked"), text(peers, "answered"),
                         text(peers, "healthy")));
  }

  void recency(std::string_view label, const std::string& last, std::optional<double> without) {
    if (without < 1.0) return line(label, last);
    line(label, fmt::format("none for {}{}", in_words(*without), phrase(" (last: {})", last)));
  }

  void timeline(const Json& series) {
    static constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const auto& points = field(series, "points");
    if (!points.is_array() || points.empty()) return;
    const size_t per_column = (points.size() + sparkline_columns - 1) / sparkline_columns;
    std::string lags, states, legend;
    std::optional<double> peak;
    std::array<bool, looks.size()> seen{};
    for (size_t first = 0; first < points.size(); first += per_column) {
      std::optional<double> lag;
      size_t worst = 0;
      for (size_t index = first; index < std::min(first + per_column, points.size()); ++index) {
        lag = std::max(lag, number(points[index], "lag_seconds"));
        worst = std::max(worst, look_of(text(points[index], "state")));
      }
      peak = std::max(peak, lag);
      // A log scale from 10 ms to 10 s, two steps per factor of ten. It is fixed, so small lags stay low.
      lags += lag ? bars.at(static_cast<size_t>(std::clamp(2 * std::log10(*lag) + 5, 0.0, 7.0))) : " ";
      const auto& look = looks.at(worst);
      states += styled(look.mark, look.colour);
      if (!std::exchange(seen.at(worst), true)) legend += fmt::format("{} {}   ", look.mark, look.state);
    }
    const double covered = number(series, "step_seconds").value_or(0) * static_cast<double>(points.size());
    heading(fmt::format("Last {}", in_words(std::min(covered, 1e9))));
    if (peak) line("Loop lag", lags);
    line("State", states);
    line("", legend + (peak ? fmt::format("peak lag {}", in_words(*peak)) : "no lag samples"));
  }

  void last_death(const Json& death) {
    if (death.is_null()) return;
    heading(fmt::format("Last found dead ({}) at {}", text(death, "reason"), moment(death, "at")));
    out_ += phrase("  {}\n", text(death, "message"));
    evidence(field(death, "evidence"));
  }

  void history(const Json& changes) {
    if (!changes.is_array() || changes.empty()) return;
    heading("Recent changes, newest first");
    for (size_t back = 1; back <= std::min(changes.size(), changes_shown); ++back) {
      const auto& change = changes[changes.size() - back];
      out_ +=
          fmt::format("  {}  {}  {}\n", moment(change, "at"), state_name(change), text(change, "message"));
    }
  }

  bool colour_;
  std::string out_;
};

}  // namespace

Json parse_status(std::string_view body) {
  const auto shallow = [](int depth, Json::parse_event_t, Json&) {
    if (depth > deepest_nesting) throw NotAStatus("its JSON is nested too deeply");
    return true;
  };
  auto status = Json::parse(body, shallow, false);
  if (status.is_discarded()) throw NotAStatus(fmt::format("it is not JSON: \"{}\"", printable(body, 60)));
  if (!field(status, "state").is_string() || !field(status, "live").is_boolean()) {
    throw NotAStatus("it lacks \"state\" or \"live\"");
  }
  return status;
}

std::string status_for_people(std::string_view body, bool colour) {
  return View(colour).render(parse_status(body));
}

std::string status_as_json(std::string_view body, bool one_line) {
  return parse_status(body).dump(one_line ? -1 : 2, ' ', /*ensure_ascii=*/true) + "\n";
}

}  // namespace stillalive
