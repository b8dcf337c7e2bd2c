import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** The matrix's app on the JDK's HTTP server, with a pool of eight threads. See README.md. */
public final class App {
  private static final long WORK_NANOSECONDS = 6_000_000;
  private static final int BACKLOG = 511;
  private static final String DEPENDENCY_HOST = System.getenv("DEPENDENCY_HOST");
  private static final Path FAULT_FILE = Path.of(System.getenv("FAULT_FILE"));
  private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

  private static final ExecutorService handlers = Executors.newFixedThreadPool(8);
  private static final ScheduledExecutorService timer = Executors.newScheduledThreadPool(1);
  private static final Semaphore handlerLock = new Semaphore(1, true);
  private static final Semaphore dispatchLock = new Semaphore(1);
  private static final LinkedTransferQueue<Optional<Socket>> pool =
      new LinkedTransferQueue<>(List.of(Optional.empty(), Optional.empty()));
  // Keeps the garbage collector from closing them.
  private static final Queue<Optional<Socket>> leaked = new ConcurrentLinkedQueue<>();

  private static String fault() throws IOException {
    return Files.readString(FAULT_FILE);
  }

  private static void blockWhile(String name) throws Exception {
    while (fault().equals(name)) Thread.sleep(50);
  }

  private static Runnable logged(Callable<?> task) {
    return () -> {
      try {
        task.call();
      } catch (Exception error) {
        System.err.println(error);
      }
    };
  }

  private static void exchange(Socket socket, String variable) throws IOException {
    socket.getOutputStream().write(HexFormat.of().parseHex(System.getenv(variable)));
    byte[] reply = new byte[4096];
    if (socket.getInputStream().read(reply) < 0 || reply[0] == 'E') throw new IOException("refused");
  }

  private static boolean query() throws Exception {
    Socket socket = pool.take().orElse(null);
    try {
      if (socket == null) {
        socket = new Socket(DEPENDENCY_HOST, Integer.parseInt(System.getenv("DEPENDENCY_PORT")));
        exchange(socket, "DEPENDENCY_LOGIN");
      }
      exchange(socket, "DEPENDENCY_QUERY");
    } catch (IOException error) {
      if (socket != null) socket.close();
      socket = null;
    }
    (fault().equals("leak") ? leaked : pool).add(Optional.ofNullable(socket));
    return socket != null;
  }

  private static void passLock(long holdMilliseconds) throws Exception {
    handlerLock.acquire();
    String current = fault();
    if (current.equals("deadlock")) dispatchLock.acquire();
    if (current.equals("deadlock") || current.equals("handlers")) handlerLock.acquire();
    blockWhile("stall");
    if (holdMilliseconds > 0) Thread.sleep(holdMilliseconds);
    handlerLock.release();
    while (current.equals("spin")) Thread.onSpinWait();
  }

  private static void work() {
    long end = CLOCK.getCurrentThreadCpuTime() + WORK_NANOSECONDS;
    while (CLOCK.getCurrentThreadCpuTime() < end) Thread.onSpinWait();
    System.out.println("worked");
  }

  /** Does all that holds the request's thread. */
  static void runBlockingPart(String route, long ms) throws Exception {
    if (route.equals("hang")) {
      System.out.println("hanging");
      new Semaphore(0).acquire();
    }
    passLock(route.equals("block") ? ms : 0);
    if (route.equals("work")) work();
  }

  static int status() throws Exception {
    return DEPENDENCY_HOST == null || query() ? 200 : 503;
  }

  private static Void answer(HttpExchange exchange, byte[] body) throws Exception {
    try (exchange) {
      exchange.sendResponseHeaders(status(), body.length);
      exchange.getResponseBody().write(body);
    }
    return null;
  }

  private static Void beat(HttpExchange exchange) throws IOException {
    exchange.getResponseBody().write("beat\n".getBytes());
    exchange.getResponseBody().flush();
    return null;
  }

  private static Void handle(HttpExchange exchange) throws Exception {
    String[] path = exchange.getRequestURI().getPath().split("/");
    long ms = path.length > 2 ? Long.parseLong(path[2]) : 0;
    byte[] done = "done\n".getBytes();
    runBlockingPart(path[1], ms);
    switch (path[1]) {
      case "heartbeat" -> {
        exchange.sendResponseHeaders(200, 0);
        timer.scheduleAtFixedRate(logged(() -> beat(exchange)), 0, 250, TimeUnit.MILLISECONDS);
      }
      case "wait" -> timer.schedule(() -> answer(exchange, done), ms, TimeUnit.MILLISECONDS);
      case "large" -> answer(exchange, new byte[8 << 20]);
      default -> answer(exchange, done);
    }
    return null;
  }

  /** Runs on the thread that accepts connections. */
  private static void dispatch(Runnable exchange) {
    dispatchLock.acquireUninterruptibly();
    dispatchLock.release();
    handlers.execute(exchange);
  }

  private static HttpServer serve(String port) throws IOException {
    var address = new InetSocketAddress(System.getenv("HOST"), Integer.parseInt(port));
    HttpServer server = HttpServer.create(address, BACKLOG);
    server.createContext("/", exchange -> logged(() -> handle(exchange)).run());
    server.setExecutor(App::dispatch);
    server.start();
    return server;
  }

  private static Void shutDown(HttpServer server) throws Exception {
    server.stop(30);
    blockWhile("linger");
    return null;
  }

  public static void main(String[] arguments) throws Exception {
    if (fault().equals("booting")) System.out.println("booting");
    blockWhile("booting");
    if (System.getenv("HEALTH_PORT") != null) serve(System.getenv("HEALTH_PORT"));
    HttpServer server = serve(System.getenv("PORT"));
    Runtime.getRuntime().addShutdownHook(new Thread(logged(() -> shutDown(server))));
  }
}
