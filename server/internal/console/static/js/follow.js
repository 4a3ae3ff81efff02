// @ts-check
// Follows a session's events. EventSource cannot send a token, so this reads the stream with fetch.
/** @import {SessionEvent} from "./types.js" */
import { Problem, request, sessionPath } from "./api.js";

/** A stream with no heartbeat for so long is taken for dead. */
const silenceMs = 45_000;

/**
 * Delivers each stored event once, across reconnections, until signal aborts.
 * It rejects if the server refuses the session.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(event: SessionEvent) => void} onEvent
 * @param {(connected: boolean) => void} onConnection
 */
export async function follow(id, signal, onEvent, onConnection) {
  let after = 0;
  for (let pause = 250; !signal.aborted; pause = Math.min(2 * pause, 5000)) {
    // A browser allows six connections to a host, so a hidden tab holds none.
    if (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true, signal }));
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    const until = { signal: attempt.signal };
    signal.addEventListener("abort", drop, until);
    document.addEventListener("visibilitychange", drop, until);
    let watchdog = setTimeout(drop, silenceMs);
    try {
      const response = await request(sessionPath(id, "/events", { after: String(after) }), until);
      onConnection(true);
      onEvent({ type: "reset" }); // the reply in progress comes again from its start
      for await (const frame of frames(response)) {
        clearTimeout(watchdog);
        watchdog = setTimeout(drop, silenceMs);
        const event = eventOf(frame);
        if (!event) continue;
        pause = 125;
        after = event.seq ?? after;
        onEvent(event);
      }
    } catch (error) {
      if (error instanceof Problem && error.status < 500) throw error;
    } finally {
      clearTimeout(watchdog);
      drop();
    }
    if (!document.hidden && !signal.aborted) {
      onConnection(false);
      await new Promise((elapsed) => setTimeout(elapsed, pause));
    }
  }
}

/** Returns nothing for a heartbeat, or for the frame that ends a stream. @param {string[]} lines @returns {SessionEvent | undefined} */
function eventOf(lines) {
  const data = lines.find((line) => line.startsWith("data: "));
  if (!data || lines.includes("event: error") || lines.includes("event: end")) return undefined;
  return JSON.parse(data.slice("data: ".length));
}

/** Yields the lines of each server-sent event. @param {Response} response */
async function* frames(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  /** @type {string[]} */
  let frame = [];
  let partial = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (line) {
        frame.push(line);
      } else {
        yield frame;
        frame = [];
      }
    }
  }
}
