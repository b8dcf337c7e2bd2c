#include <nghttp2/nghttp2.h>

#include "base/library.hpp"
#include "base/text.hpp"
#include "client/exchanges.hpp"
#include "protocol/grpc_health.hpp"

namespace stillalive {
namespace {

using Kind = Answer::Kind;

constexpr size_t largest_conversation = 262144;

struct Nghttp2 : Library {
  Nghttp2() : Library("libnghttp2.so.14") {}

  LIBRARY_FUNCTION(nghttp2_session_callbacks_new);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_del);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_header_callback);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_data_chunk_recv_callback);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_stream_close_callback);
  LIBRARY_FUNCTION(nghttp2_session_client_new);
  LIBRARY_FUNCTION(nghttp2_session_del);
  LIBRARY_FUNCTION(nghttp2_submit_settings);
  LIBRARY_FUNCTION(nghttp2_submit_request);
  LIBRARY_FUNCTION(nghttp2_session_mem_send);
  LIBRARY_FUNCTION(nghttp2_session_mem_recv);
  LIBRARY_FUNCTION(nghttp2_session_want_read);
};

const Nghttp2& h2() {
  static const Nghttp2 library;
  return library;
}

std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::string service_of(const Url& url) {
  std::string service;
  for (auto rest = std::string_view(url.target).substr(1); !rest.empty();) {
    const auto byte =
        rest.size() >= 3 && rest.front() == '%' ? parse_number<uint8_t>(rest.substr(1, 2), 16) : std::nullopt;
    service += byte ? static_cast<char>(*byte) : rest.front();
    rest.remove_prefix(byte ? 3 : 1);
  }
  return service;
}

// One health check over HTTP/2, with no socket: bytes out, bytes in.
class HealthSession {
 public:
  explicit HealthSession(const Request& request) : unsent_(write_health_request(service_of(request.url))) {
    nghttp2_session_callbacks* callbacks = nullptr;
    if (h2().nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    h2().nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    h2().nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    h2().nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    const int error = h2().nghttp2_session_client_new(&session_, callbacks, this);
    h2().nghttp2_session_callbacks_del(callbacks);
    if (error != 0) throw std::bad_alloc();
    submit(request);
  }
  HealthSession(const HealthSession&) = delete;
  HealthSession& operator=(const HealthSession&) = delete;
  ~HealthSession() { h2().nghttp2_session_del(session_); }

  std::string take_output() {
    std::string output;
    const uint8_t* data = nullptr;
    for (ssize_t size = 0; (size = h2().nghttp2_session_mem_send(session_, &data)) > 0;) {
      output += as_text(data, static_cast<size_t>(size));
    }
    return output;
  }

  void feed(std::string_view bytes) {
    heard_ += bytes.size();
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    broken_ =
        h2().nghttp2_session_mem_recv(session_, data, bytes.size()) < 0 || heard_ > largest_conversation;
  }

  bool is_over() const { return closed_ || broken_ || h2().nghttp2_session_want_read(session_) == 0; }

  Answer answer() const {
    if (heard_ == 0) return {Kind::dropped, "connection closed without an answer"};
    if (code_ > 0) return {Kind::fail, fmt::format("gRPC status {}", *code_)};
    const auto status = code_ == 0 ? read_health_reply(reply_) : std::nullopt;
    if (!status) return {Kind::fail, "a malformed gRPC answer"};
    return {*status == "SERVING" ? Kind::pass : Kind::fail, fmt::format("gRPC {}", *status)};
  }

 private:
  void submit(const Request& request) {
    Headers headers{{":method", "POST"},
                    {":scheme", "http"},
                    {":path", "/grpc.health.v1.Health/Check"},
                    {":authority", request.url.server.text()},
                    {"user-agent", std::string(kubelet_user_agent)},
                    {"content-type", "application/grpc"},
                    {"te", "trailers"}};
    for (const auto& [name, value] : request.headers) {
      const std::string key = lower(name) == "host" ? ":authority" : lower(name);
      const auto same = std::ranges::find(headers, key, &Header::name);
      if (same != headers.end())
        same->value = value;
      else
        headers.push_back({key, value});
    }
    std::vector<nghttp2_nv> fields;
    fields.reserve(headers.size());
    for (auto& [name, value] : headers) {
      fields.push_back({reinterpret_cast<uint8_t*>(name.data()), reinterpret_cast<uint8_t*>(value.data()),
                        name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
    }
    const nghttp2_data_provider body{.read_callback = read_body};
    h2().nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
    h2().nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(), &body, nullptr);
  }

  static HealthSession& self(void* user) { return *static_cast<HealthSession*>(user); }

  static ssize_t read_body(nghttp2_session*, int32_t, uint8_t* buffer, size_t room, uint32_t* flags,
                           nghttp2_data_source*, void* user) {
    std::string& unsent = self(user).unsent_;
    const size_t size = unsent.copy(reinterpret_cast<char*>(buffer), room);
    if (unsent.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }
  static int on_header(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* user) {
    if (as_text(name, name_size) == "grpc-status")
      self(user).code_ = parse_number<int>(as_text(value, value_size));
    return 0;
  }
  static int on_data(nghttp2_session*, uint8_t, int32_t, const uint8_t* data, size_t size, void* user) {
    self(user).reply_ += as_text(data, size);
    return 0;
  }
  static int on_close(nghttp2_session*, int32_t, uint32_t, void* user) {
    self(user).closed_ = true;
    return 0;
  }

  nghttp2_session* session_ = nullptr;
  std::string unsent_, reply_;
  std::optional<int> code_;
  size_t heard_ = 0;
  bool closed_ = false, broken_ = false;
};

}  // namespace

void load_grpc_library() { h2(); }

Task<Outcome> ask_grpc(Connection& connection, const Request& request) {
  HealthSession session(request);
  co_await connection.open(request.url);
  while (!session.is_over()) {
    const std::string output = session.take_output();
    co_await connection.write(output);
    if (session.is_over()) break;
    const std::string_view input = co_await connection.read();
    if (input.empty()) break;
    session.feed(input);
  }
  Outcome outcome;
  outcome.answer = session.answer();
  co_return outcome;
}

}  // namespace stillalive
