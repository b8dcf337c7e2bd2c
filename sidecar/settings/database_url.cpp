// Turns the options of any driver into libpq's, and decides which of them may be shown.
#include "settings/database_url.hpp"

#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "settings/database_syntax.hpp"

namespace stillalive {
namespace {

using LibpqOptions = std::map<std::string, std::string, std::less<>>;

// libpq's spelling, and the other drivers' spellings: separated by spaces, in the form that squeeze() gives.
struct Synonyms {
  std::string_view word, others;
};

constexpr auto key_synonyms = std::to_array<Synonyms>({
    {"host", "server"},
    {"user", "username userid uid"},
    {"password", "pwd psw"},
    {"dbname", "database db"},
    {"sslmode", "ssl requiressl sslaccept"},
    {"sslrootcert", "rootcertificate sslca"},
    {"sslcert", "sslcertificate"},
    {"target_session_attrs", "targetservertype targetsessionattributes"},
});

// The weakest first.
constexpr auto tls_modes = std::to_array<Synonyms>({
    {"", "false 0 acceptinvalidcerts"},
    {"disable", ""},
    {"allow", ""},
    {"prefer", ""},
    {"require", "true 1 noverify"},
    {"verify-ca", ""},
    {"verify-full", "strict"},
});

constexpr auto session_kinds = std::to_array<Synonyms>({
    {"any", "preferprimary preferstandby prefersecondary preferslave"},
    {"read-write", "master"},
    {"read-only", ""},
    {"primary", ""},
    {"standby", "secondary slave"},
});

constexpr auto demands = std::to_array<Synonyms>({{"disable", ""}, {"prefer", "allow"}, {"require", ""}});

// An option that libpq lacks is left out, unless that could make the connection less safe.
constexpr std::array<std::string_view, 5> signs_of_security{"ssl", "tls", "cert", "auth", "socketfactory"};
constexpr std::string_view safe_to_leave_out =
    "sslfactory sslidentity sslnegotiation sslcertmode sslresponsetimeout trustservercertificate";
constexpr std::string_view keys_of_other_databases =
    "initialcatalog encrypt multipleactiveresultsets trustedconnection allowpublickeyretrieval";

// Makes "SSL Mode", sslMode and ssl_mode compare equal.
std::string squeeze(std::string_view text) {
  std::string word = lower(text);
  std::erase_if(word, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return word;
}

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_until(words, ' ') == word) return true;
  }
  return false;
}

const Synonyms* find_synonyms(const auto& table, std::string_view text) {
  const std::string word = squeeze(text);
  const auto* found = std::ranges::find_if(
      table, [&](const Synonyms& row) { return squeeze(row.word) == word || is_among(word, row.others); });
  return found == table.end() ? nullptr : found;
}

const Synonyms* choose(const auto& table, std::string_view key, std::string_view value) {
  if (const auto* found = find_synonyms(table, value)) return found;
  throw InputError(
      fmt::format("its {} is none that libpq has; write one such as {}", key, table.back().word));
}

std::vector<std::string> items_of(const LibpqOptions& options, std::string_view key) {
  std::vector<std::string> items;
  const auto found = options.find(key);
  if (found == options.end() || found->second.empty()) return items;
  const std::string list = found->second + ',';
  for (std::string_view rest = list; !rest.empty();) items.emplace_back(take_until(rest, ','));
  return items;
}

bool has_port(std::string_view host) {
  return !host.starts_with('/') && (std::ranges::count(host, ':') == 1 || host.find("]:") != host.npos);
}

class Translation {
 public:
  explicit Translation(const DatabaseOptions& written) {
    for (const auto& [key, value] : written) add(key, value);
    if (!tls_->word.empty()) options["sslmode"] = tls_->word;
    may_verify = may_verify && !tls_->word.starts_with("verify");
    // For Prisma, sslcert is the authority that signed the server's certificate.
    if (is_prisma_ && options.contains("sslcert") && !options.contains("sslkey")) {
      options.try_emplace("sslrootcert", options["sslcert"]);
      options.erase("sslcert");
    }
  }

  LibpqOptions options;
  bool may_verify = false;  // the driver checks the server's certificate, and libpq will not

 private:
  void add(const std::string& written, std::string value) {
    const std::string word = squeeze(written);
    const auto* synonyms = find_synonyms(key_synonyms, word);
    const auto known =
        synonyms != nullptr ? libpq_keys_.end() : std::ranges::find(libpq_keys_, word, squeeze);
    is_prisma_ = is_prisma_ || is_among(word, "schema connectionlimit pooltimeout sslaccept sslidentity");
    if (synonyms == nullptr && known == libpq_keys_.end()) return leave_out(word, value);

    const std::string key(synonyms != nullptr ? synonyms->word : *known);
    if (word == "ssl" && value.empty()) value = "true";
    if ((word == "ssl" && is_among(lower(value), "true 1")) || (key == "sslrootcert" && value == "system")) {
      may_verify = true;
      tls_ = std::max(tls_, find_synonyms(tls_modes, "require"));
    }
    if (key == "sslmode") {
      tls_ = std::max(tls_, choose(tls_modes, key, value));
    } else if (key == "target_session_attrs") {
      options[key] = choose(session_kinds, key, value)->word;
    } else if (key == "channel_binding" || key == "gssencmode") {
      options[key] = choose(demands, key, value)->word;
    } else if (key == "host" && has_port(options[key])) {  // SQLAlchemy repeats host=HOST:PORT
      options[key] += ',' + value;
    } else {
      options[key] = value;
    }
  }

  static void leave_out(const std::string& word, const std::string& value) {
    if (is_among(word, keys_of_other_databases)) throw another_database();
    // An @ here is probably the end of a password in which / and ? were not encoded.
    if ((word + value).find('@') != std::string::npos) throw malformed_database_url();
    if (is_among(word, safe_to_leave_out) || lower(value) == "false") return;
    if (std::ranges::any_of(signs_of_security, [&](auto sign) { return word.find(sign) != word.npos; })) {
      throw InputError(
          "it has an option for TLS or the login that libpq lacks, and the check will not do without it; "
          "write a URL for the sidecar with libpq's sslmode and sslrootcert");
    }
  }

  const std::vector<std::string> libpq_keys_ = libpq_keys();
  const Synonyms* tls_ = tls_modes.data();  // the strongest that was asked for
  bool is_prisma_ = false;
};

std::string write_for_libpq(const LibpqOptions& options) {
  std::string text;
  for (const auto& [key, value] : options) {
    text += key + "='";
    for (const char letter : value) {
      if (letter == '\\' || letter == '\'') text += '\\';
      text += letter;
    }
    text += "' ";
  }
  return text;
}

// If libpq read PGHOST itself, the sidecar could not try its addresses one by one, and would wait for the
// first without end.
LibpqOptions with_host_from_environment(LibpqOptions options) {
  const char* host = std::getenv("PGHOST");
  if (host == nullptr || options.contains("service") || std::getenv("PGSERVICE") != nullptr) return options;
  const char* port = std::getenv("PGPORT");
  if (options.try_emplace("host", host).second && port != nullptr) options.try_emplace("port", port);
  return options;
}

bool is_unix_socket(std::string_view host) { return host.starts_with('/') || host.starts_with('@'); }

// The options once for each host, so that each can be tried on its own.
std::vector<LibpqOptions> split_by_host(const LibpqOptions& options) {
  const size_t count =
      std::max({items_of(options, "host").size(), items_of(options, "hostaddr").size(), size_t{1}});
  constexpr size_t most_hosts = 32;
  if (count > most_hosts) throw InputError(fmt::format("too many hosts; write at most {}", most_hosts));
  std::vector<LibpqOptions> hosts(count, options);
  for (const std::string key : {"host", "hostaddr", "port"}) {
    auto items = items_of(options, key);
    if (key == "port" && count == 1) continue;  // the hosts may be in a service file
    if (key == "port" && items.size() == 1) items.resize(count, std::string(items.front()));
    if (!items.empty() && items.size() != count) throw malformed_database_url();
    for (size_t i = 0; i < items.size(); ++i) hosts[i][key] = trim(items[i]);
  }
  for (LibpqOptions& one : hosts) {
    const auto found = one.find("host");
    if (found == one.end()) continue;
    std::string& host = found->second;
    if (has_port(host)) {
      one["port"] = host.substr(host.rfind(':') + 1);
      host.erase(host.rfind(':'));
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    if (!is_unix_socket(host) && !is_made_of(host, ".-_:%")) throw malformed_database_url();
  }
  return hosts;
}

uint16_t port_of(const LibpqOptions& host) {
  const auto written = items_of(host, "port");
  const auto port = written.empty() ? 5432 : parse_number<uint16_t>(written.front());
  if (port.value_or(0) == 0) throw malformed_database_url();
  return *port;
}

std::string name_to_resolve(const LibpqOptions& host) {
  const auto names = items_of(host, "host");
  const bool has_address = !items_of(host, "hostaddr").empty() || std::getenv("PGHOSTADDR") != nullptr;
  return names.empty() || has_address || is_unix_socket(names.front()) ? "" : names.front();
}

std::string server_of(LibpqOptions host) {
  host["port"] = std::to_string(port_of(host));
  std::erase_if(host, [](const auto& option) {
    return !is_among(option.first, "host hostaddr port service target_session_attrs");
  });
  return write_for_libpq(host);
}

// A value is shown only if it has no unusual characters and occurs in `open`: the URL without its password.
void mask(const LibpqOptions& options, const std::string& open, DatabaseUrl& url) {
  url.is_quotable = true;
  for (const auto& [key, value] : options) {
    const auto is_open = [&](const std::string& item) { return open.find(item) != open.npos; };
    const bool is_password = key.ends_with("password");
    const bool is_choice = is_among(key, "sslmode target_session_attrs channel_binding gssencmode");
    const bool is_secret =
        is_password || key == "options" || key.ends_with("_key") || key.ends_with("secret");
    const bool is_safe =
        is_choice || (!is_secret && is_made_of(value, key == "host" ? ".-_,/:[]" : ".-_,/") &&
                      std::ranges::all_of(items_of(options, key), is_open));
    url.is_quotable = url.is_quotable && (is_safe || is_password);
    url.masked += fmt::format("{}{}={}", url.masked.empty() ? "" : " ", key, is_safe ? value : "***");
  }
  for (const uint16_t port : url.ports) {
    if (open.find(std::to_string(port)) != open.npos) url.safe_ports.push_back(port);
  }
}

}  // namespace

DatabaseUrl parse_database_url(std::string_view text) {
  if (text.starts_with(utf8_mark)) text.remove_prefix(utf8_mark.size());
  text = trim(text);
  // A Secret made from an .env file keeps the quotes.
  if (text.size() > 1 && text.front() == text.back() && (text.front() == '"' || text.front() == '\''))
    text = trim(text.substr(1, text.size() - 2));

  const Translation translation(split_database_url(text));
  DatabaseUrl url;
  std::set<std::string> servers;
  for (const LibpqOptions& host : split_by_host(with_host_from_environment(translation.options))) {
    url.hosts.push_back(
        {write_for_libpq(host) + "fallback_application_name=stillalive", name_to_resolve(host)});
    url.ports.push_back(port_of(host));
    servers.insert(server_of(host));
  }
  for (const std::string& server : servers) url.server += server;
  mask(translation.options, without_password(text), url);
  if (translation.may_verify) {
    url.caveat =
        "the check uses sslmode=require, where the app's driver may verify the server's certificate; to "
        "verify it, write sslmode=verify-full and sslrootcert";
  }
  return url;
}

}  // namespace stillalive
