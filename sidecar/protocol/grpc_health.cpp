#include "protocol/grpc_health.hpp"

#include <array>
#include <cstdint>

namespace stillalive {
namespace {

std::string frame_header(size_t size) {
  std::string header(1, '\0');  // not compressed
  for (int shift = 24; shift >= 0; shift -= 8) header += static_cast<char>(size >> shift);
  return header;
}

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

}  // namespace

std::string write_health_request(std::string_view service) {
  std::string message;
  if (!service.empty()) {
    message += '\x0A';  // field 1, with a length
    size_t size = service.size();
    for (; size >= 0x80; size >>= 7) message += static_cast<char>(size | 0x80);
    message += static_cast<char>(size);
    message += service;
  }
  return frame_header(message.size()) + message;
}

std::optional<std::string_view> read_health_reply(std::string_view frame) {
  constexpr std::array<std::string_view, 4> names{"UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"};
  if (frame.size() < 5 || !frame.starts_with(frame_header(frame.size() - 5))) return std::nullopt;
  frame.remove_prefix(5);
  uint64_t status = 0;
  while (!frame.empty()) {
    const auto tag = take_varint(frame);
    const uint64_t wire_type = tag.value_or(7) & 7;
    std::optional<uint64_t> value;
    if (wire_type == 0 || wire_type == 2) value = take_varint(frame);
    if (wire_type == 1 || wire_type == 5) value = wire_type == 1 ? 8 : 4;
    if (!value || (wire_type != 0 && *value > frame.size())) return std::nullopt;
    if (wire_type != 0) frame.remove_prefix(*value);
    if (*tag == 8) status = *value;  // field 1, a varint
  }
  return names.at(status < names.size() ? status : 0);
}

}  // namespace stillalive
