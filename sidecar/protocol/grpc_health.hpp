#pragma once

#include <optional>
#include <string>
#include <string_view>

// The two messages of grpc.health.v1.Health/Check, each in its gRPC frame.
namespace stillalive {

std::string write_health_request(std::string_view service);

// The name of the reply's status, such as "SERVING"; nothing if it is malformed.
std::optional<std::string_view> read_health_reply(std::string_view frame);

}  // namespace stillalive
