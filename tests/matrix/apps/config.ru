# The matrix's app on Sinatra, for Puma. See README.md.
require "sinatra/base"
require "socket"

$stdout.sync = true

class App < Sinatra::Base
  WORK_SECONDS = 0.006
  POOL = Queue.new([nil, nil]) # A slot is nil while it has no connection.

  def cpu_seconds = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

  def exchange(connection, hex)
    connection.write([hex].pack("H*"))
    raise IOError, "refused" if connection.readpartial(4096).start_with?("E")
  end

  def query
    unless (connection = POOL.pop)
      connection = TCPSocket.new(ENV["DEPENDENCY_HOST"], ENV["DEPENDENCY_PORT"])
      exchange(connection, ENV["DEPENDENCY_LOGIN"])
    end
    exchange(connection, ENV["DEPENDENCY_QUERY"])
    POOL << connection
    true
  rescue IOError, SystemCallError
    connection&.close
    POOL << nil
    false
  end

  get "/:route" do |route|
    $stdout.write("hanging\n") if route == "hang"
    Queue.new.pop if route == "hang" || File.read(ENV["FAULT_FILE"]) == "deadlock"
    if route == "work"
      finish = cpu_seconds + WORK_SECONDS
      nil while cpu_seconds < finish
      $stdout.write("worked\n")
    end
    [!ENV["DEPENDENCY_HOST"] || query ? 200 : 503, "done\n"]
  end
end

run App
