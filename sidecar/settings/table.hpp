#pragma once

#include <span>
#include <string>
#include <string_view>

#include "settings/settings.hpp"

namespace stillalive {

// One row yields a key of the file, a flag, a variable, a line of --help and a row of the reference page.
struct Setting {
  enum class Shape { single, list, headers };

  std::string_view key;
  std::string_view value_name;
  std::string_view default_text;
  std::string_view help;
  // Takes one value, or one item of a list, and returns it as it may be shown. Throws InputError.
  std::string (*read)(Settings&, std::string_view);
  Shape shape = Shape::single;

  std::string flag() const;      // --liveness.hung-after
  std::string variable() const;  // STILLALIVE_LIVENESS_HUNG_AFTER
};

std::span<const Setting> settings_table();
const Setting* find_setting(std::string_view key);

}  // namespace stillalive
