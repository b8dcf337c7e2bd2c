// Each request to /work holds the event loop for 20 ms on average. /utilization gives Node's own figure
// since it was last asked.
import { createServer } from "node:http";
import { performance } from "node:perf_hooks";

let last = performance.eventLoopUtilization();

createServer((request, response) => {
  if (request.url === "/work") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10 + 20 * Math.random());
  if (request.url !== "/utilization") return response.end("ok");
  const { utilization } = performance.eventLoopUtilization(last);
  last = performance.eventLoopUtilization();
  return response.end(String(utilization));
}).listen(Number(process.argv[2]), "127.0.0.1");
