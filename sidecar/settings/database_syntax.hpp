#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

// Takes a connection string apart, whichever driver it was written for.
namespace stillalive {

// Keys and values, as the driver spells them.
using DatabaseOptions = std::vector<std::pair<std::string, std::string>>;

// Throws InputError.
DatabaseOptions split_database_url(std::string_view text);

// The text without anything that could be part of a password, even of one that is not quoted or encoded.
std::string without_password(std::string_view text);

// The keys that the installed libpq knows.
std::vector<std::string> libpq_keys();

InputError malformed_database_url();
InputError another_database();

}  // namespace stillalive
