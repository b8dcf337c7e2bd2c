import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.apache.catalina.startup.Tomcat;

/** The matrix's app on embedded Tomcat, with its defaults: 200 threads, 8192 connections. */
public final class TomcatApp extends HttpServlet {
  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response)
      throws ServletException {
    try {
      App.runBlockingPart(request.getRequestURI().substring(1), 0);
      response.setStatus(App.status());
      response.getWriter().print("done\n");
    } catch (Exception error) {
      throw new ServletException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    var tomcat = new Tomcat();
    tomcat.setBaseDir(System.getenv("TMPDIR"));
    tomcat.setPort(Integer.parseInt(System.getenv("PORT")));
    tomcat.getConnector();
    Tomcat.addServlet(tomcat.addContext("", null), "app", new TomcatApp()).addMapping("/*");
    tomcat.start();
    tomcat.getServer().await();
  }
}
