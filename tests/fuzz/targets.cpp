// Besides surviving any input, each parser must keep the promises that its callers depend on.
#include "targets.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "inject/rewrite.hpp"
#include "lint/lint.hpp"
#include "protocol/gauge.hpp"
#include "protocol/grpc_health.hpp"
#include "protocol/http_request.hpp"
#include "protocol/http_response.hpp"
#include "protocol/peer_status.hpp"
#include "protocol/proc.hpp"
#include "protocol/sock_diag.hpp"
#include "settings/given.hpp"
#include "settings/load.hpp"

namespace stillalive::fuzz {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

// InputError is the one way to refuse.
template <class Parse>
auto attempt(Parse parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const InputError& error) {
    require(!has_control_character(error.what()), "an error is one line of plain text");
    return std::nullopt;
  }
}

using Pieces = std::vector<std::string_view>;

template <class Read>
auto however_it_arrives(std::string_view input, Read read) {
  auto whole = read(Pieces{input});
  Pieces pieces;
  const size_t size = 1 + input.size() % 7;
  for (size_t at = 0; at < input.size(); at += size) pieces.push_back(input.substr(at, size));
  require(read(pieces) == whole, "the result does not depend on how TCP splits the bytes");
  return whole;
}

bool request(std::string_view input) {
  const auto read = [&](const Pieces& pieces) {
    std::vector<std::tuple<int, std::string, bool, bool>> found;
    RequestParser parser;
    for (auto piece : pieces) {
      while (!piece.empty()) {
        const size_t before = piece.size();
        const auto next = parser.feed(piece);
        require(piece.size() < before, "every call takes bytes");
        if (!next) continue;
        require(next->target.size() <= RequestParser::largest_head, "a target is bounded");
        found.emplace_back(next->error_status, next->error_status == 0 ? next->target : "", next->head_only,
                           next->keep_alive);
        if (!next->keep_alive) return found;
        require(next->error_status == 0, "an error ends the connection");
      }
    }
    return found;
  };
  const auto requests = however_it_arrives(input, read);
  return !requests.empty() && std::get<0>(requests.front()) == 0;
}

bool response(std::string_view input) {
  using Progress = ResponseParser::Progress;
  constexpr size_t body_limit = 64;
  const auto answer = however_it_arrives(input, [](const Pieces& pieces) {
    std::string body;
    ResponseParser parser(body_limit, [&](std::string_view bytes) { body += bytes; });
    auto progress = Progress::more;
    for (const auto piece : pieces) {
      if (progress == Progress::more) progress = parser.feed(piece);
    }
    if (progress == Progress::more) progress = parser.finish();
    require(body.size() <= body_limit, "the body is bounded");
    if (progress != Progress::done) return std::optional<std::tuple<int, std::string, std::string>>();
    require(parser.status() >= 100 && parser.status() <= 999, "a status has three digits");
    return std::optional(std::tuple(parser.status(), parser.location(), body));
  });
  return answer.has_value();
}

bool peer_status(std::string_view input) {
  const auto status = read_peer_status(input);
  if (!status) return false;
  return true;
}

bool gauge(std::string_view input) {
  const auto sum = however_it_arrives(input, [](const Pieces& pieces) {
    GaugeReader reader("in_flight");
    for (const auto piece : pieces) reader.feed(piece);
    return reader.finish();
  });
  require(std::isfinite(sum.value_or(0)), "a reading is finite");
  return sum.has_value();
}

bool grpc(std::string_view input) {
  require(read_health_reply(write_health_request(input)) == "UNKNOWN", "a request is a well-formed frame");
  return read_health_reply(input).has_value();
}

bool netlink(std::string_view input) {
  std::vector<KernelSocket> sockets;
  const auto progress = read_diag_messages(input, sockets);
  for (const KernelSocket& entry : sockets) {
    require(entry.socket.unread <= entry.socket.received, "no more is unread than was received");
    require(entry.socket.unacknowledged <= entry.socket.written, "no more is in flight than was written");
  }
  return progress != DumpProgress::failed;
}

bool proc(std::string_view input) {
  const auto stat = read_proc_stat(input);
  const auto wait = read_run_queue_wait(input);
  require(!stat || (stat->cpu >= 0s && stat->started >= 0s), "no time is negative");
  require(wait.value_or(0s) >= 0s, "no wait is negative");
  const size_t sockets = read_tcp_listeners(input).size() + read_ports_used_within_host(input).size() +
                         read_unix_listeners(input).size();
  return stat || wait || sockets > 0;
}

bool url(std::string_view input) {
  const auto check = [](const Url& parsed) {
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    require(parsed.target.starts_with('/') &&
                std::ranges::all_of(parsed.target + parsed.server.text(), is_visible),
            "a URL cannot break out of a request line");
    require(parse_url(parsed.masked()).server == parsed.server, "a URL as shown names the same server");
  };
  const auto absolute = attempt([&] { return parse_url(input); });
  const auto redirect = attempt([&] { return resolve_reference(parse_url("http://app/a/b?c"), input); });
  const auto header = attempt([&] { return parse_header(input); });
  if (absolute) check(*absolute);
  if (redirect) check(*redirect);
  require(!header || (header->name + header->value).find_first_of("\r\n") == std::string::npos,
          "a header is one line");
  return absolute || redirect || header;
}

bool duration(std::string_view input) {
  const auto parsed = attempt([&] { return parse_duration(input); });
  if (!parsed) return false;
  require(*parsed >= 0s && *parsed <= longest_duration, "a duration is bounded");
  require(parse_duration(write_duration(*parsed)) == *parsed, "a duration reads back as written");
  return !describe(*parsed).empty();
}

bool config(std::string_view bytes) {
  const SettingsInput input{.file_name = "fuzz.yaml", .file_text = std::string(bytes)};
  const auto given = attempt([&] { return read_config_file(input.file_name, input.file_text); });
  if (!given || given->contains("database.url_file")) return false;  // It would open any path that it named.
  const auto settings = attempt([&] { return load_settings(input); });
  if (!settings) return false;
  const Limits& limits = settings->limits;
  require(settings->app_url && limits.budget < limits.hung_after && limits.hung_after <= limits.stuck_after,
          "settings that load are complete and agree");
  return true;
}

bool database_url(std::string_view input) {
  const auto parsed = attempt([&] { return parse_database_url(input); });
  require(!parsed || (!parsed->hosts.empty() && !has_control_character(parsed->masked)),
          "a URL that is taken can be tried and shown");
  // The input again, as the middle of a password.
  for (const auto& [before, after] : {std::pair("postgres://u:", "@db/shop"),
                                      {"host=db password=", ""},
                                      {"Host=db;Password=", ";"},
                                      {"jdbc:postgresql://db/?password=", ""}}) {
    const auto text = std::string(before).append("QZ").append(input).append("QZ").append(after);
    const auto url = attempt([&] { return parse_database_url(text); });
    require(!url || url->masked.find("QZ") == std::string::npos, "no part of a password is shown");
  }
  return parsed.has_value();
}

yaml::File injected(yaml::File source, const manifest::InjectOptions& options) {
  try {
    source.text =
        manifest::edited(source.text, manifest::rewrite(source, options).edits, 0, source.text.size());
  } catch (const manifest::ReadBackError& error) {
    throw InputError(error.what());  // an obstacle too, as rare syntax may defeat an edit
  }
  return source;
}

bool manifests(std::string_view input) {
  const auto source = attempt([&] { return yaml::decode("fuzz.yaml", std::string(input)); });
  if (!source) return false;
  require(yaml::encode((source->byte_order_mark ? "\uFEFF" : "") + source->text, source->encoding) == input,
          "a file is written back in its own encoding");
  attempt([&] { return manifest::lint(*source); });
  attempt([&] { return injected(*source, {.remove = true}); });
  const size_t bits = input.size();
  const manifest::InjectOptions options{
      .observe = bits % 5 == 0, .peers = bits % 2 == 0, .plain_container = bits % 3 == 0};
  const auto once = attempt([&] { return injected(*source, options); });
  if (!once) return false;
  require(injected(*once, options).text == once->text, "injecting twice equals injecting once");
  return true;
}

}  // namespace

const std::map<std::string_view, Target>& targets() {
  static const std::map<std::string_view, Target> all{{"request", request},
                                                      {"response", response},
                                                      {"peer_status", peer_status},
                                                      {"gauge", gauge},
                                                      {"grpc", grpc},
                                                      {"netlink", netlink},
                                                      {"proc", proc},
                                                      {"url", url},
                                                      {"duration", duration},
                                                      {"config", config},
                                                      {"database_url", database_url},
                                                      {"manifest", manifests}};
  return all;
}

}  // namespace stillalive::fuzz
