#include "settings/database_url.hpp"

#include <memory>

#include "base/libpq.hpp"
#include "base/text.hpp"

namespace stillalive {

DatabaseUrl parse_database_url(std::string_view text) {
  DatabaseUrl url{.text = std::string(trim(text))};
  const bool is_uri = url.text.starts_with("postgres");
  const auto malformed = [] {
    return InputError(
        "not a connection string; write postgresql://USER:PASSWORD@HOST:5432/NAME, with @ / : % in the "
        "password "
        "percent-encoded, or host=HOST user=USER password='PASSWORD'");
  };
  // libpq's own error would quote the string, password and all.
  const std::unique_ptr<PQconninfoOption, decltype(Libpq::PQconninfoFree)> options(
      libpq().PQconninfoParse(url.text.c_str(), nullptr), libpq().PQconninfoFree);
  if (!options || url.text.empty() || url.text.find('\0') != std::string::npos) throw malformed();

  for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    const std::string_view key = option->keyword;
    std::string_view value = option->val;
    // An unencoded @ or / spills the rest of the password into these, and so into libpq's messages.
    if (is_uri && (key == "host" || key == "dbname") && value.find('@') != value.npos) throw malformed();
    const bool secret = *option->dispchar == '*' || key.find("key") != key.npos || key == "options";
    url.masked +=
        fmt::format("{}{}={}", url.masked.empty() ? "" : " ", key, secret ? "***" : printable(value));
    while (key == "port" && !value.empty()) {
      const auto item = take_until(value, ',');
      const auto port = item.empty() ? 5432 : parse_number<uint16_t>(item);
      if (!port || *port == 0) throw malformed();
      url.ports.push_back(*port);
    }
  }
  if (url.ports.empty()) url.ports.push_back(5432);
  return url;
}

}  // namespace stillalive
