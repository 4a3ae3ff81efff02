// Loaded into the reference servers. It keeps them on loopback, and writes what a
// test must know into the folder named by NOTES.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");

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
