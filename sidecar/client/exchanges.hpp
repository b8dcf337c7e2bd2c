#pragma once

#include "client/call.hpp"
#include "client/connection.hpp"

// One request and its answer, for each protocol. Both throw Failure.
namespace stillalive {

Task<Outcome> ask_http(Connection& connection, const Request& request);
Task<Outcome> ask_grpc(Connection& connection, const Request& request);

// Apps filter their logs and skip authentication on this.
constexpr std::string_view kubelet_user_agent = "kube-probe/1.34";

}  // namespace stillalive
