// The matrix's app on Node's own server: one process, or a cluster if WORKERS is set. See ../README.md.
import cluster from "node:cluster";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import process from "node:process";
import { setInterval } from "node:timers";
import { Worker } from "node:worker_threads";
import { blockLoop, fault, serve } from "./behaviour.mjs";

const { HOST, PORT, HEALTH_PORT, WORKERS } = process.env;

/** @param {http.ServerResponse} response */
function startHeartbeat(response) {
  response.flushHeaders();
  const descriptor = response.socket._handle.fd;
  new Worker(`setInterval(() => require("fs").writeSync(${descriptor}, "beat\\n"), 250)`, { eval: true });
}

/** @type {http.RequestListener} */
async function handle(request, response) {
  const [, route, ms] = request.url.split("/");
  response.statusCode = await serve(route, ms);
  if (route === "heartbeat") startHeartbeat(response);
  else response.end(route === "large" ? "x".repeat(8 << 20) : "done\n");
}

function exitUnlessLingering() {
  if (fault() === "linger") setInterval(() => {}, 60_000);
  else process.exit(0);
}

if (fault() === "booting") fs.writeSync(1, "booting\n");
while (fault() === "booting") blockLoop(50);

if (WORKERS && cluster.isPrimary) {
  for (let i = 0; i < Number(WORKERS); i++) cluster.fork();
  await once(process, "SIGTERM");
  cluster.disconnect(exitUnlessLingering);
} else {
  if (HEALTH_PORT) http.createServer(handle).listen(Number(HEALTH_PORT), HOST);
  const server = http.createServer(handle).listen(Number(PORT), HOST);
  process.once("SIGTERM", () => server.close(exitUnlessLingering));
}
