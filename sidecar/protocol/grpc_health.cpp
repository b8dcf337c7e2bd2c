#include "protocol/grpc_health.hpp"

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace stillalive {
namespace {

std::string frame_header(size_t size) {
  std::string header(1, '\0');  // not compressed
  for (int shift = 24; shift >= 0; shift -= 8) header += static_cast<char>(size >> shift);
  return header;
}

}  // namespace

std::string write_health_request(std::string_view service) {
  std::string message;
  if (!service.empty()) protozero::pbf_writer(message).add_string(1, service.data(), service.size());
  return frame_header(message.size()) + message;
}

std::optional<std::string_view> read_health_reply(std::string_view frame) {
  constexpr std::array<std::string_view, 4> names{"UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"};
  if (frame.size() < 5 || !frame.starts_with(frame_header(frame.size() - 5))) return std::nullopt;
  uint64_t status = 0;
  try {
    protozero::pbf_reader message(frame.data() + 5, frame.size() - 5);
    while (message.next(1, protozero::pbf_wire_type::varint)) status = message.get_uint64();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return names.at(status < names.size() ? status : 0);
}

}  // namespace stillalive
