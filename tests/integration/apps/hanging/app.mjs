// Usage: node app.mjs PORT. Each route but /health hangs in a function of its own.
import { execSync } from "node:child_process";
import { createServer } from "node:http";

function spinOnTheCart() {
  for (;;);
}

function waitForTheCart() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function shellOut() {
  execSync("exec sleep 600");
}

createServer((request, response) => {
  if (request.url === "/spin") spinOnTheCart();
  if (request.url === "/hang") waitForTheCart();
  if (request.url === "/native") shellOut();
  response.end("ok");
}).listen(Number(process.argv[2]), "127.0.0.1");
