#pragma once

// The parts of Asio in use; all of it would double the time to compile.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/time.hpp"

namespace stillalive {

namespace asio = boost::asio;
using Endpoint = asio::ip::tcp::endpoint;
using ErrorCode = boost::system::error_code;

// Asio is used only to wait for a descriptor. Callers try to read or write first, which often saves the wait.
using Waitable = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;

}  // namespace stillalive
