#pragma once

#include <functional>

#include "client/connection.hpp"

namespace stillalive {

struct Http2Request {
  Headers fields;  // in lower case, with those that start with a colon first
  std::string body;
  size_t body_limit = 0;  // of the answer, which ends there
  std::function<void(std::string_view)> on_body;
};

struct Http2Answer {
  int status = 0;
  std::string location;
  std::optional<int> grpc_status;
  bool is_whole = false;
  bool is_cut = false;  // at the body limit
};

// One request on an open connection, which can then take another. Throws Failure.
Task<Http2Answer> ask_http2(Connection& connection, Http2Request& request);
// Sends GOAWAY, since servers log a connection that ends without it.
Task<> leave_http2(Connection& connection);

// Throws InputError.
void load_http2_library();

}  // namespace stillalive
