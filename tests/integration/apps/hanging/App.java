import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.Semaphore;

/** Usage: java App.java PORT. /hang blocks the one thread that serves. */
public class App {
  static void waitForTheCart() {
    new Semaphore(0).acquireUninterruptibly();
  }

  public static void main(String[] arguments) throws Exception {
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
    server.createContext("/", exchange -> {
      if (exchange.getRequestURI().getPath().equals("/hang")) waitForTheCart();
      exchange.sendResponseHeaders(200, -1);
      exchange.close();
    });
    server.start();
  }
}
