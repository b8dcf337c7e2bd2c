#pragma once

namespace stillalive {

// Returns the exit status. An InputError for bad usage quotes no option's value, since one may be a password.
int run_command_line(int argc, char** argv);

}  // namespace stillalive
