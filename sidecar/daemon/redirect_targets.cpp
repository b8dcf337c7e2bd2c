#include "daemon/redirect_targets.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

std::optional<RedirectTarget> target_for(const Url& url, const Headers& headers) {
  // The kubelet keeps a probe's Host header only if the location has no scheme, and such a location cannot
  // switch to HTTPS.
  const bool has_host =
      std::ranges::any_of(headers, [](const Header& header) { return lower(header.name) == "host"; });
  if (url.scheme != Scheme::http && (url.scheme != Scheme::https || has_host)) return std::nullopt;
  std::string_view query = url.target;
  // The kubelet sends dot segments as they are in a probe's path, but resolves them in a redirect.
  const std::string path = fmt::format("{}/", take_until(query, '?'));
  if (path.find("/./") != std::string::npos || path.find("/../") != std::string::npos) return std::nullopt;
  return RedirectTarget{fmt::format("{}//{}{}", url.scheme == Scheme::https ? "https:" : "",
                                    url.server.text(), encode_path(url.target)),
                        std::string(query), url.server.port};
}

}  // namespace

RedirectTargets redirect_targets(const Settings& settings) {
  const Url &liveness = *settings.liveness_route(), &readiness = *settings.app_url;
  // The kubelet follows a redirect only to the host of the probe, spelt the same way. The test redirect to
  // the sidecar (`proof`) uses the app's host, and so checks that too.
  RedirectTargets targets{.proof = fmt::format("//{}/livez/followed",
                                               HostPort{liveness.server.host, settings.listen.port}.text()),
                          .liveness = target_for(liveness, settings.liveness_route_headers())};
  if (readiness.server.host == liveness.server.host)
    targets.readiness = target_for(readiness, settings.app_headers);
  return targets;
}

}  // namespace stillalive
