#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "client/exchanges.hpp"
#include "protocol/http_response.hpp"

namespace stillalive {
namespace {

using Kind = Answer::Kind;
using Progress = ResponseParser::Progress;

constexpr int most_redirects = 9;  // the kubelet fails on the tenth

std::string write_request(const Url& url, const Headers& headers, bool keep_alive) {
  Headers all{
      {"Host", url.server.text()}, {"User-Agent", std::string(kubelet_user_agent)}, {"Accept", "*/*"}};
  if (!keep_alive) all.push_back({"Connection", "close"});
  const size_t defaults = all.size();
  for (const Header& header : headers) {
    const auto same = [&](const Header& other) { return lower(other.name) == lower(header.name); };
    const auto index = static_cast<size_t>(std::ranges::find_if(all, same) - all.begin());
    if (index >= defaults) {
      all.push_back(header);
    } else if (index > 0 || !header.value.empty()) {
      all[index].value = header.value;
    }
  }
  std::string text = fmt::format("GET {} HTTP/1.1\r\n", url.target);
  for (size_t i = 0; i < all.size(); ++i) {
    // As for the kubelet, an empty value takes a default away.
    if (i >= defaults || !all[i].value.empty()) text += fmt::format("{}: {}\r\n", all[i].name, all[i].value);
  }
  return text + "\r\n";
}

Task<> exchange(Connection& connection, const std::string& request, ResponseParser& response) {
  co_await connection.write(request);
  bool heard = false;
  for (Progress progress = Progress::more; progress != Progress::done; heard = true) {
    const std::string_view bytes = co_await connection.read();
    if (bytes.empty() && !heard) throw Failure{Kind::dropped, "connection closed without an answer"};
    progress = bytes.empty() ? response.finish() : response.feed(bytes);
    if (progress == Progress::malformed) throw Failure{Kind::fail, "a malformed HTTP answer"};
  }
}

std::optional<Url> redirect_of(const Url& url, const ResponseParser& response) {
  const int status = response.status();
  const bool redirects = status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
  if (!redirects || response.location().empty()) return std::nullopt;
  try {
    Url next = resolve_reference(url, response.location());
    if (next.server.host != url.server.host) return std::nullopt;  // not followed, and so a success
    if (next.scheme == Scheme::http || next.scheme == Scheme::https) return next;
  } catch (const InputError&) {
    // Such as an app's own scheme, which names another host as far as the kubelet can tell.
    if (response.location().find(url.server.host) == std::string::npos) return std::nullopt;
  }
  throw Failure{Kind::fail, "a redirect that cannot be followed"};
}

}  // namespace

Task<Outcome> ask_http(Connection& connection, const Request& request) {
  const bool is_probe = request.kind == Request::Kind::probe;
  const bool keep_alive = request.kind == Request::Kind::kept_alive;
  Url url = request.url;
  Headers headers = request.headers;
  for (int redirects = 0;; ++redirects) {
    try {
      if (!connection.is_open()) co_await connection.open(url);
    } catch (const Failure& failure) {
      if (redirects == 0) throw;
      throw Failure{Kind::fail, failure.text + " after a redirect"};  // the app itself has answered
    }
    ResponseParser response(request.body_limit, request.on_body);
    const std::string text = write_request(url, headers, keep_alive);
    co_await exchange(connection, text, response);
    if (!keep_alive || !response.keeps_alive()) connection.close();

    const std::optional<Url> next = is_probe ? redirect_of(url, response) : std::nullopt;
    if (!next) {
      Outcome outcome;
      outcome.status = response.status();
      const bool passes = outcome.status >= 200 && outcome.status < 400 && (is_probe || response.is_whole());
      outcome.answer.kind = passes ? Kind::pass : Kind::fail;
      outcome.answer.text = fmt::format("HTTP {}", outcome.status);
      co_return outcome;
    }
    if (redirects == most_redirects) throw Failure{Kind::fail, "stopped after 10 redirects"};
    if (response.location().find("://") != std::string::npos) {
      std::erase_if(headers, [](const Header& header) { return lower(header.name) == "host"; });
    }
    url = *next;
  }
}

}  // namespace stillalive
