// What the matrix's app does for a request, on Node's own server and on Next.js. See ../README.md.
import fs from "node:fs";
import net from "node:net";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

const { FAULT_FILE, DEPENDENCY_HOST, DEPENDENCY_PORT, DEPENDENCY_LOGIN, DEPENDENCY_QUERY } = process.env;
const WORK_MICROSECONDS = 6000;

export const fault = () => fs.readFileSync(FAULT_FILE, "utf8");
/** @param {number} ms */
export const blockLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

// A slot holds a connection, or null while it has none.
const freeSlots = [null, null];
const waitingForSlot = [];

/** @param {net.Socket | null} slot */
function release(slot) {
  const next = waitingForSlot.shift();
  if (next) next(slot);
  else freeSlots.push(slot);
}

/**
 * @param {net.Socket} socket
 * @param {string} hex
 */
async function exchange(socket, hex) {
  const reply = await new Promise((resolve, reject) => {
    socket.once("close", reject).once("data", (data) => {
      socket.off("close", reject);
      resolve(data);
    });
    socket.write(hex, "hex");
  });
  if (reply.toString().startsWith("E")) throw new Error("refused");
}

async function query() {
  let socket = freeSlots.length ? freeSlots.pop() : await new Promise((take) => waitingForSlot.push(take));
  try {
    if (!socket || socket.destroyed) {
      socket = net.connect(Number(DEPENDENCY_PORT), DEPENDENCY_HOST).on("error", () => {});
      await exchange(socket, DEPENDENCY_LOGIN);
    }
    await exchange(socket, DEPENDENCY_QUERY);
    return true;
  } catch {
    socket.destroy();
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

/**
 * @param {string} route
 * @param {string} [ms]
 * @returns {Promise<number>} The answer's status.
 */
export async function serve(route, ms) {
  const current = fault();
  if (route === "hang") fs.writeSync(1, "hanging\n");
  if (current === "deadlock" || route === "hang") blockLoop(Infinity);
  if (current === "handlers") await new Promise(() => {});
  if (current === "spin") for (;;);
  while (fault() === "stall") blockLoop(50);

  if (route === "block") blockLoop(Number(ms));
  if (route === "wait") await sleep(Number(ms));
  if (route === "work") work();
  return !DEPENDENCY_HOST || (await query()) ? 200 : 503;
}
