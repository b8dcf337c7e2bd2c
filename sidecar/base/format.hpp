#pragma once

// fmt::format with the library's body compiled once, in format.cpp, instead of linked as a shared object.
#include <fmt/core.h>
