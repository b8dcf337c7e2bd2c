// The matrix's app on Node: one process, or a cluster if WORKERS is set. See README.md.
import cluster from "node:cluster";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import process from "node:process";
import { setInterval } from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";

const { HOST, PORT, HEALTH_PORT, FAULT_FILE, DATABASE_HOST, WORKERS } = process.env;
const WORK_MICROSECONDS = 6000;

const fault = () => fs.readFileSync(FAULT_FILE, "utf8");
const blockLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

// A slot holds a connection, or null while it has none.
const freeSlots = [null, null];
const waitingForSlot = [];

function release(slot) {
  const next = waitingForSlot.shift();
  if (next) next(slot);
  else freeSlots.push(slot);
}

async function query() {
  let socket = freeSlots.length ? freeSlots.pop() : await new Promise((take) => waitingForSlot.push(take));
  try {
    if (!socket || socket.destroyed) socket = net.connect(5432, DATABASE_HOST).on("error", () => {});
    await new Promise((resolve, reject) => {
      socket.once("close", reject).once("data", () => resolve(socket.off("close", reject)));
      socket.write("SELECT 1\n");
    });
    return true;
  } catch {
    return false;
  } finally {
    if (fault() !== "leak") release(socket);
  }
}

function work() {
  const start = process.cpuUsage();
  for (let used = 0; used < WORK_MICROSECONDS; ) {
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
  fs.writeSync(1, "worked\n");
}

function startHeartbeat(response) {
  response.flushHeaders();
  const descriptor = response.socket._handle.fd;
  new Worker(`setInterval(() => require("fs").writeSync(${descriptor}, "beat\\n"), 250)`, { eval: true });
}

async function handle(request, response) {
  const [, route, ms] = request.url.split("/");
  const current = fault();
  if (current === "deadlock") blockLoop(Infinity);
  if (current === "handlers") await new Promise(() => {});
  if (current === "spin") for (;;);
  while (fault() === "stall") blockLoop(50);

  if (route === "heartbeat") return startHeartbeat(response);
  if (route === "large") return response.end("x".repeat(8 << 20));
  if (route === "block") blockLoop(Number(ms));
  if (route === "wait") await sleep(Number(ms));
  if (route === "work") work();
  if (DATABASE_HOST && !(await query())) response.statusCode = 503;
  response.end("done\n");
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
