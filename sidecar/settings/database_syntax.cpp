#include "settings/database_syntax.hpp"

#include <array>
#include <memory>

#include "base/libpq.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

constexpr auto postgres_schemes = std::to_array<std::string_view>(
    {"postgresql", "postgres", "postgis", "pgsql", "psql", "pg", "pdo-pgsql", "pdo_pgsql", "ecto"});

// Null on an error. libpq's message is not asked for, since it would quote the password.
auto parse_with_libpq(const std::string& text) {
  return std::unique_ptr<PQconninfoOption, decltype(Libpq::PQconninfoFree)>(
      libpq().PQconninfoParse(text.c_str(), nullptr), libpq().PQconninfoFree);
}

std::optional<DatabaseOptions> split_with_libpq(const std::string& text) {
  const auto parsed = parse_with_libpq(text);
  if (!parsed) return std::nullopt;
  DatabaseOptions options;
  for (const auto* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options.emplace_back(option->keyword, option->val);
  }
  return options;
}

std::string decode_parameter(std::string_view text, bool plus_is_space) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i] == '+' && plus_is_space ? ' ' : text[i];
      continue;
    }
    const auto byte = i + 2 < text.size() ? parse_number<uint8_t>(text.substr(i + 1, 2), 16) : std::nullopt;
    if (byte.value_or(0) == 0) throw malformed_database_url();
    decoded += static_cast<char>(*byte);
    i += 2;
  }
  return decoded;
}

// `scheme` may have wrappers before it and a driver after it: r2dbc:pool:postgresql, postgresql+asyncpg.
DatabaseOptions split_url(std::string_view scheme, std::string_view rest) {
  auto name = scheme.substr(scheme.rfind(':') + 1);
  if (std::ranges::count(postgres_schemes, take_until(name, '+')) == 0) throw another_database();

  // A password may hold a question mark, and for most drivers an at sign too.
  const size_t first_at = rest.substr(0, rest.find('/')).find('@');
  std::string base(rest.substr(0, rest.find('?', first_at == rest.npos ? 0 : first_at)));
  auto query = rest.substr(std::min(base.size() + 1, rest.size()));
  while (base.find('@', base.find('@') + 1) < base.find('/')) base.replace(base.find('@'), 1, "%40");

  auto options = split_with_libpq("postgresql://" + base);
  // After an unencoded slash in the password, libpq takes the rest of it for the database's name.
  if (!options || base.find('@', base.find('/')) != base.npos) throw malformed_database_url();
  if (scheme.starts_with("r2dbcs:")) options->emplace_back("ssl", "true");
  while (!query.empty()) {
    auto value = take_until(query, '&');
    const auto key = take_until(value, '=');
    if (key == "options" && scheme.starts_with("r2dbc")) continue;  // not in libpq's form
    options->emplace_back(decode_parameter(key, false), decode_parameter(value, scheme.starts_with("jdbc:")));
  }
  return *options;
}

// .NET's form: Key=Value;Other Key="a ""quoted"" value"
std::optional<DatabaseOptions> split_at_semicolons(std::string_view text) {
  DatabaseOptions options;
  while (!(text = trim(text)).empty()) {
    if (text.starts_with(';')) {
      text.remove_prefix(1);
      continue;
    }
    const bool has_value = text.find('=') != text.npos;
    auto& [key, value] = options.emplace_back(trim(take_until(text, '=')), "");
    if (!has_value || !is_made_of(key, " _-")) return std::nullopt;
    text = trim(text);
    const char quote = text.starts_with('"') ? '"' : '\'';
    const bool is_quoted = text.starts_with(quote);
    while (text.starts_with(quote)) {
      text.remove_prefix(1);
      if (text.find(quote) == text.npos) return std::nullopt;
      value += take_until(text, quote);
      if (text.starts_with(quote)) value += quote;
    }
    const auto unquoted = trim(take_until(text, ';'));
    if (is_quoted && !unquoted.empty()) return std::nullopt;
    value += unquoted;
  }
  return options;
}

// Go's drivers take libpq's key=value pairs, and also keys that libpq rejects. So the pairs are split here,
// and libpq unquotes each value.
std::optional<DatabaseOptions> split_at_spaces(std::string_view text) {
  DatabaseOptions options;
  while (!(text = trim(text)).empty()) {
    const bool has_value = text.find('=') != text.npos;
    const auto key = trim(take_until(text, '='));
    text = trim(text);
    const bool is_quoted = text.starts_with('\'');
    size_t end = is_quoted ? 1 : 0;
    while (end < text.size() &&
           (is_quoted ? text[end] != '\'' : std::isspace(static_cast<uint8_t>(text[end])) == 0))
      end += text[end] == '\\' ? 2U : 1U;
    const auto written = text.substr(0, end + 1);
    const auto value = split_with_libpq(fmt::format("user={}", written));
    if (!has_value || !is_made_of(key, "_") || !value) return std::nullopt;
    options.emplace_back(key, value->front().second);
    text.remove_prefix(written.size());
  }
  return options;
}

bool names_a_host(const std::optional<DatabaseOptions>& options) {
  return options && std::ranges::any_of(*options, [](const auto& option) {
           const std::string key = lower(option.first);
           return (key == "host" || key == "server") &&
                  option.second.find_first_of(";=") == std::string::npos;
         });
}

// Connection strings for MySQL and SQL Server have the same .NET form, but their default ports differ.
bool names_another_databases_port(const DatabaseOptions::value_type& option) {
  const auto& [key, value] = option;
  return (lower(key) == "port" && value == "3306") || (lower(key) == "server" && value.ends_with(",1433"));
}

}  // namespace

DatabaseOptions split_database_url(std::string_view text) {
  if (text.empty() || text.find('\0') != text.npos) throw malformed_database_url();
  const std::string scheme = lower(text.substr(0, text.find("://")));
  if (scheme.size() < text.size() && is_made_of(scheme, ":+-_."))
    return split_url(scheme, text.substr(scheme.size() + 3));

  std::string pairs(text);
  if (pairs.starts_with("pgsql:")) {  // PDO gives libpq the rest, with spaces for semicolons
    std::ranges::replace(pairs.erase(0, pairs.find(':') + 1), ';', ' ');
  }
  const auto as_libpq = split_with_libpq(pairs);
  if (names_a_host(as_libpq)) return *as_libpq;
  if (const auto as_dotnet = split_at_semicolons(pairs);
      pairs.find(';') != pairs.npos && names_a_host(as_dotnet)) {
    if (std::ranges::any_of(*as_dotnet, names_another_databases_port)) throw another_database();
    return *as_dotnet;
  }
  if (as_libpq) return *as_libpq;
  const auto as_go = split_at_spaces(pairs);
  if (!names_a_host(as_go)) throw malformed_database_url();
  return *as_go;
}

std::string without_password(std::string_view text) {
  std::string open(text);
  const size_t colon = text.find(':', text.find("://") == text.npos ? 0 : text.find("://") + 3);
  if (const size_t at = text.rfind('@'); at != text.npos && colon < at)
    open.replace(colon, at - colon, at - colon, ' ');
  for (size_t equals = 0; (equals = text.find('=', equals + 1)) != text.npos;) {
    const std::string before = lower(trim(text.substr(0, equals)));
    for (const std::string_view key : {"password", "passwd", "pass", "pwd", "psw"}) {
      if (before.ends_with(key)) return open.substr(0, equals);
    }
  }
  return open;
}

std::vector<std::string> libpq_keys() {
  std::vector<std::string> keys;
  const auto all = parse_with_libpq("");
  for (const auto* option = all.get(); all && option->keyword != nullptr; ++option)
    keys.emplace_back(option->keyword);
  return keys;
}

InputError malformed_database_url() {
  return InputError(
      "not a connection string; write postgresql://USER:PASSWORD@HOST:5432/NAME, with @ / : % in the "
      "password percent-encoded, or host=HOST user=USER password='PASSWORD'");
}

InputError another_database() {
  return InputError(
      "not PostgreSQL, the one database that can be checked; remove it, and write the database's port in "
      "liveness.dependency_ports");
}

}  // namespace stillalive
