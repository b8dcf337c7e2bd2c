#pragma once

#include <cstdint>
#include <string_view>

// Lines go through a bounded queue to a thread of their own, so a full standard error blocks no caller.
namespace stillalive::log {

enum class Level { debug, info, warn, error };
enum class Format { text, json };

// The first call starts the thread, so make it after any fork.
void configure(Level level, Format format);

// `state` and `reason` become fields of a JSON line.
void write(Level level, std::string_view message, std::string_view state = {}, std::string_view reason = {});

inline void info(std::string_view message) { write(Level::info, message); }
inline void warn(std::string_view message) { write(Level::warn, message); }

uint64_t lines_dropped();

// Waits up to 200 ms for the queued lines to be written. Call it before the process exits.
void flush();

}  // namespace stillalive::log
