#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

// Takes a connection string apart, whichever driver it was written for.
namespace stillalive {

// Keys and values, in the driver's own words.
using DatabaseOptions = std::vector<std::pair<std::string, std::string>>;

// Throws InputError.
DatabaseOptions split_database_url(std::string_view text);

// The text without all that could belong to a password, even to one that lacks its quotes or encoding.
std::string without_password(std::string_view text);

// The keys that the installed libpq knows.
std::vector<std::string> libpq_keys();

InputError malformed_database_url();
InputError another_database();

}  // namespace stillalive
