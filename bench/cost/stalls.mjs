// Blocks its event loop for each number of milliseconds read from standard input, and prints
// the longest delay that Node itself measured.
import { createServer } from "node:http";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const delays = monitorEventLoopDelay({ resolution: 1 });
delays.enable();
createServer((_, response) => response.end("ok")).listen(Number(process.argv[2]), "127.0.0.1");

for await (const line of createInterface({ input: process.stdin })) {
  delays.reset();
  await sleep(20); // After a reset, the first tick only sets the starting point.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(line));
  await sleep(20);
  console.log(delays.max / 1e6);
}
process.exit();
