#include "client/http2.hpp"

#include <nghttp2/nghttp2.h>

#include "base/library.hpp"
#include "base/text.hpp"

namespace stillalive {
namespace {

constexpr size_t most_framing = 262144;  // bytes of an answer besides its body

struct Nghttp2 : Library {
  Nghttp2() : Library("libnghttp2.so.14") {}

  LIBRARY_FUNCTION(nghttp2_session_callbacks_new);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_del);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_header_callback);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_data_chunk_recv_callback);
  LIBRARY_FUNCTION(nghttp2_session_callbacks_set_on_stream_close_callback);
  LIBRARY_FUNCTION(nghttp2_option_new);
  LIBRARY_FUNCTION(nghttp2_option_del);
  LIBRARY_FUNCTION(nghttp2_option_set_no_http_messaging);
  LIBRARY_FUNCTION(nghttp2_session_client_new2);
  LIBRARY_FUNCTION(nghttp2_session_del);
  LIBRARY_FUNCTION(nghttp2_submit_settings);
  LIBRARY_FUNCTION(nghttp2_submit_request);
  LIBRARY_FUNCTION(nghttp2_submit_goaway);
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

}  // namespace

// The client's side of HTTP/2, one request at a time, with no socket: bytes out, bytes in.
class Http2Session {
 public:
  Http2Session() {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    if (h2().nghttp2_session_callbacks_new(&callbacks) != 0 || h2().nghttp2_option_new(&options) != 0)
      throw std::bad_alloc();
    h2().nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    h2().nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    h2().nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    h2().nghttp2_option_set_no_http_messaging(options, 1);  // it would refuse headers that the kubelet takes
    const int error = h2().nghttp2_session_client_new2(&session_, callbacks, this, options);
    h2().nghttp2_session_callbacks_del(callbacks);
    h2().nghttp2_option_del(options);
    if (error != 0) throw std::bad_alloc();
    const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    h2().nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &no_push, 1);
  }
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session() { h2().nghttp2_session_del(session_); }

  void submit(Http2Request request) {
    stream_ = {.request = std::move(request)};
    std::vector<nghttp2_nv> fields;
    fields.reserve(stream_.request.fields.size());
    for (auto& [name, value] : stream_.request.fields) {
      fields.push_back({reinterpret_cast<uint8_t*>(name.data()), reinterpret_cast<uint8_t*>(value.data()),
                        name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
    }
    const nghttp2_data_provider body{.read_callback = read_body};
    stream_.ended = h2().nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                                stream_.request.body.empty() ? nullptr : &body, nullptr) < 0;
  }

  void leave() { h2().nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, 0, NGHTTP2_NO_ERROR, nullptr, 0); }

  std::string take_output() {
    std::string output;
    const uint8_t* data = nullptr;
    for (ssize_t size = 0; (size = h2().nghttp2_session_mem_send(session_, &data)) > 0;) {
      output += as_text(data, static_cast<size_t>(size));
    }
    return output;
  }

  void feed(std::string_view bytes) {
    stream_.heard += bytes.size();
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    if (h2().nghttp2_session_mem_recv(session_, data, bytes.size()) < 0 ||
        stream_.heard > most_framing + stream_.body_size * 2) {
      stream_.ended = true;
    }
  }

  bool is_over() const {
    return stream_.ended || stream_.answer.is_cut || h2().nghttp2_session_want_read(session_) == 0;
  }
  bool has_heard() const { return stream_.heard > 0; }
  const Http2Answer& answer() const { return stream_.answer; }

 private:
  struct Stream {
    Http2Request request;
    Http2Answer answer;
    size_t heard = 0, body_size = 0;
    bool ended = false;
  };

  static Stream& stream(void* user) { return static_cast<Http2Session*>(user)->stream_; }

  static ssize_t read_body(nghttp2_session*, int32_t, uint8_t* buffer, size_t room, uint32_t* flags,
                           nghttp2_data_source*, void* user) {
    std::string& unsent = stream(user).request.body;
    const size_t size = unsent.copy(reinterpret_cast<char*>(buffer), room);
    if (unsent.erase(0, size).empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }
  static int on_header(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                       const uint8_t* value, size_t value_size, uint8_t, void* user) {
    Http2Answer& answer = stream(user).answer;
    const auto key = as_text(name, name_size), text = as_text(value, value_size);
    if (key == ":status") answer.status = parse_number<int>(text).value_or(0);
    if (key == "location" && answer.location.empty()) answer.location = text;
    if (key == "grpc-status") answer.grpc_status = parse_number<int>(text);
    return 0;
  }
  static int on_data(nghttp2_session*, uint8_t, int32_t, const uint8_t* data, size_t size, void* user) {
    Stream& self = stream(user);
    size = std::min(size, self.request.body_limit - self.body_size);
    self.body_size += size;
    self.answer.is_cut = self.body_size == self.request.body_limit;
    if (self.request.on_body) self.request.on_body(as_text(data, size));
    return 0;
  }
  static int on_close(nghttp2_session*, int32_t, uint32_t error, void* user) {
    stream(user).ended = true;
    stream(user).answer.is_whole = error == NGHTTP2_NO_ERROR && !stream(user).answer.is_cut;
    return 0;
  }

  nghttp2_session* session_ = nullptr;
  Stream stream_;
};

namespace {

// Shared, because cancelling a call closes its connection while a Task still holds the session.
std::shared_ptr<Http2Session> session_of(Connection& connection) {
  if (!connection.http2) connection.http2 = std::make_shared<Http2Session>();
  return connection.http2;
}

}  // namespace

void load_http2_library() { h2(); }

Task<Http2Answer> ask_http2(Connection& connection, Http2Request& request) {
  const auto session = session_of(connection);
  session->submit(std::move(request));
  while (!session->is_over()) {
    const std::string output = session->take_output();
    co_await connection.write(output);
    if (session->is_over()) break;
    const std::string_view input = co_await connection.read();
    if (input.empty()) break;
    session->feed(input);
  }
  if (!session->has_heard()) throw Failure{Answer::Kind::dropped, "connection closed without an answer"};
  co_return session->answer();
}

Task<> leave_http2(Connection& connection) {
  const auto session = session_of(connection);
  session->leave();
  const std::string output = session->take_output();
  try {
    co_await connection.write(output);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the server left first, which changes no answer
  }
}

}  // namespace stillalive
