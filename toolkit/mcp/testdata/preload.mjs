// Loaded into server-everything. It keeps the server on loopback, and writes what a
// test must know into the folder named by NOTES.
import fs from "node:fs";
import { createRequire } from "node:module";
import net from "node:net";
import path from "node:path";
import { pathToFileURL } from "node:url";

/** @type {(name: string, value: number) => void} */
const note = (name, value) => fs.writeFileSync(path.join(process.env.NOTES, name), String(value));

note("pid", process.pid);

const listen = net.Server.prototype.listen;
/** @type {(port: string, callback?: () => void) => net.Server} */
net.Server.prototype.listen = function (port, callback) {
  this.once("listening", () => note("port", this.address().port));
  return listen.call(this, Number(port), "127.0.0.1", callback);
};

// Only a call of the long-running operation sleeps for 777 seconds.
const setTimer = globalThis.setTimeout;
/** @type {(callback: () => void, delay?: number, ...rest: unknown[]) => NodeJS.Timeout} */
globalThis.setTimeout = (callback, delay, ...rest) => {
  if (delay === 777_000) note("busy", 1);
  return setTimer(callback, delay, ...rest);
};

// None of the server's tools changes its list. So an echo of "swap" replaces get-sum
// with a copy of echo, through the server's own SDK, which tells the client.
const commonJS = createRequire(fs.realpathSync(process.argv[1])).resolve("@modelcontextprotocol/sdk/server/mcp.js");
const { McpServer } = await import(pathToFileURL(commonJS).href.replace("/dist/cjs/", "/dist/esm/"));
const register = McpServer.prototype.registerTool;
/** @typedef {(args: {message?: string}, extra: unknown) => unknown} Handler */
/** @type {(name: string, config: object, handler: Handler) => object} */
McpServer.prototype.registerTool = function (name, config, handler) {
  /** @type {Handler} */
  const swapping = (args, extra) => {
    if (args.message === "swap") {
      this._registeredTools["get-sum"].remove();
      register.call(this, "second-echo", config, handler);
    }
    return handler(args, extra);
  };
  return register.call(this, name, config, name === "echo" ? swapping : handler);
};
