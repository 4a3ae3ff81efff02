// @ts-check
// Drives the server that agui_test.go starts with the protocol's reference client.
const assert = require("node:assert/strict");
const { afterEach, test } = require("node:test");
const { randomUUID } = require("node:crypto");
const { HttpAgent } = require("@ag-ui/client");
const { EventSchemas } = require("@ag-ui/core/schemas");

/** @typedef {import("@ag-ui/client").RunAgentParameters} RunParameters */
/** @typedef {import("@ag-ui/core").BaseEvent & Record<string, unknown>} Event */

const base = process.env.HEDDLE_URL;
const headers = { Authorization: `Bearer ${process.env.HEDDLE_TOKEN}` };
const locate = { name: "locate", description: "Say where the user is.", parameters: { type: "object" } };

/** The client warns of what it has to strip or repair. @type {unknown[]} */
const warnings = [];
console.warn = (...words) => warnings.push(words);
console.error = () => {};
afterEach(() => assert.deepEqual(warnings.splice(0), []));

class Thread extends HttpAgent {
  /** @type {Event[]} */
  events = [];

  /** @param {Partial<import("@ag-ui/client").HttpAgentConfig>} [config] */
  constructor(config) {
    super({ url: `${base}/v1/ag-ui`, headers, ...config });
  }

  /**
   * Runs the thread, checks each event, and returns the last.
   * @param {RunParameters} [parameters]
   * @param {() => unknown} [onText] is called at the first piece of text
   */
  async go(parameters, onText) {
    this.events = [];
    await this.runAgent(parameters, {
      onEvent: ({ event }) => void this.events.push(event),
      onTextMessageContentEvent: () => void ([onText] = [undefined, onText?.()]),
    });
    for (const event of this.events) EventSchemas.parse(event);
    assert.doesNotMatch(JSON.stringify(this.events), /conversation-id|call-id|tool-guard/);
    return this.events[this.events.length - 1];
  }

  /**
   * @param {import("@ag-ui/core").UserMessage["content"]} content
   * @param {RunParameters} [parameters]
   * @param {() => unknown} [onText]
   */
  say(content, parameters, onText) {
    this.addMessage({ id: randomUUID(), role: "user", content });
    return this.go(parameters, onText);
  }

  /** @param {unknown} payload answers each open interrupt */
  resolve(payload) {
    return { resume: this.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: /** @type {const} */ ("resolved"), payload })) };
  }

  get lastText() {
    return String(this.messages.at(-1)?.content);
  }

  get transcript() {
    return this.messages.map((m) => `${m.role}: ${m.content}`);
  }

  /** @param {string} name */
  callOf(name) {
    const calls = this.messages.flatMap((m) => (m.role === "assistant" && m.toolCalls) || []);
    return calls.findLast((call) => call.function.name === name)?.id ?? assert.fail(`${name} was not called`);
  }

  /**
   * Calls one of the session's routes, behind the client's back.
   * @param {string} path
   * @param {object} [body]
   */
  async api(path, body) {
    const init = body && { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`${base}/v1/sessions/${this.threadId}${path}`, { ...init, headers: { ...headers, "Content-Type": "application/json" } });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  }

  /** Sends the signal once the client has been told that a run waits for it. */
  signalWhenAsked() {
    const { unsubscribe } = this.subscribe({
      onCustomEvent: async ({ event }) => {
        if (event.name !== "run_waiting" || event.value.pending[0].name !== "picked-up") return;
        unsubscribe();
        await this.api("/signals/picked-up", { value: "bike" });
      },
    });
  }

  /** @param {string} name @returns {{calls?: {id: string}[], pending: {id: string, kind: string}[]}} */
  custom(name) {
    return Object(this.events.findLast((e) => e.type === "CUSTOM" && e.name === name)?.value ?? assert.fail(`there was no ${name}`));
  }

  /** Returns how many messages the server has stored. */
  async stored() {
    const response = await fetch(`${base}/v1/sessions/${this.threadId}`, { headers });
    return /** @type {{messages: number}} */ (await response.json()).messages;
  }
}

const release = () => fetch(`${base}/release`);

test("a tool call, a tool of the client, state and an approval in one run", async () => {
  const thread = new Thread({ initialState: { coupon: "TEN", theme: "dark", "conversation-id": "forged" } });
  await thread.say(`call add {"name":"tea"}; broken {}; locate {}; pay {"amount":3}`, { tools: [locate] });
  assert.deepEqual(thread.pendingInterrupts.map((i) => [i.reason, i.toolCallId]), [["tool_call", thread.callOf("pay")]]);

  const paid = await thread.go({ tools: [locate], ...thread.resolve({ approved: true, editedArgs: { amount: 2 } }) });
  assert.deepEqual(paid.outcome, { type: "success", pendingToolCallIds: [thread.callOf("locate")] });

  thread.addMessage({ id: "result", role: "tool", toolCallId: thread.callOf("locate"), content: "Oslo" });
  assert.deepEqual((await thread.go({ tools: [locate] })).outcome, { type: "success" });
  assert.match(thread.lastText, /^got added tea \| .*it broke \| Oslo \| {"amount":2}/);
  assert.deepEqual(thread.state, { cart: ["tea"], theme: "dark", "last/added": "tea" });
  assert.ok(thread.events.some((e) => e.type === "STATE_DELTA"));
  assert.deepEqual(thread.transcript.slice(1, 3), ["reasoning: A tool is needed.", "assistant: Calling."]);
  assert.deepEqual(thread.messages.slice(3).map((m) => m.role), ["tool", "tool", "tool", "tool", "assistant"]);

  await thread.say(`call add {"name":"jam"}`);
  assert.deepEqual(thread.state.cart, ["tea", "jam"]);
});

test("a wrong answer leaves the interrupt open, and a rejection reaches the model", async () => {
  const thread = new Thread();
  await thread.say(`call pay {"amount":3}`);
  await assert.rejects(thread.go(thread.resolve("yes")), /waits for approval/);
  await assert.rejects(thread.go(thread.resolve({ approved: true, editedArgs: { amount: "all" } })), /invalid arguments/);
  await thread.go(thread.resolve({ approved: false, reason: "too dear" }));
  assert.match(thread.lastText, /rejected: too dear/);
});

test("a question is answered or cancelled", async () => {
  const thread = new Thread();
  const order = `call ask_question {"question":"Which?","options":["a","b"]}`;
  await thread.say(order);
  const [{ reason, message, metadata }] = thread.pendingInterrupts;
  assert.deepEqual([reason, message, metadata?.payload], ["input_required", "Which?", { options: ["a", "b"] }]);
  await thread.go(thread.resolve("b"));
  assert.equal(thread.lastText, "got b");
  await thread.say(order);
  await thread.go({ resume: [{ interruptId: thread.pendingInterrupts[0].id, status: "cancelled" }] });
  assert.match(thread.lastText, /did not answer/);
});

test("a client's tool may fail, or be left behind", async () => {
  const thread = new Thread();
  await thread.say("call locate {}", { tools: [locate] });
  thread.addMessage({ id: "result", role: "tool", toolCallId: thread.callOf("locate"), content: "", error: "no signal" });
  await thread.go();
  assert.match(thread.lastText, /no signal/);
  await thread.say("call locate {}", { tools: [locate] });
  await thread.say("never mind");
  assert.equal(thread.lastText, "heard never mind");
});

test("context is current, and earlier messages and images reach the model", async () => {
  const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
  const thread = new Thread({
    initialMessages: [{ id: "s", role: "system", content: "Be brief." }, { id: "a", role: "assistant", content: "Welcome." }],
  });
  await thread.say(
    [{ type: "text", text: "show" }, { type: "image", source: { type: "data", value: pixel, mimeType: "image/png" } }],
    { context: [{ description: "Page", value: "/checkout" }] },
  );
  assert.match(JSON.parse(thread.lastText).snapshot, /Be brief.*Page:\n\/checkout/s);
  assert.match(thread.lastText, /assistant: Welcome/);
  assert.ok(thread.lastText.includes(`"data":"${pixel}"`));
  await thread.say("show");
  assert.doesNotMatch(JSON.parse(thread.lastText).snapshot, /checkout/);
});

test("a failed run is an error with a code, and its message is not stored twice", async () => {
  const thread = new Thread();
  const failed = await thread.say("fail");
  assert.equal(failed.type, "RUN_ERROR");
  assert.match(`${failed.code} ${failed.message}`, /^model_.*told to fail/);
  await thread.say("hello");
  assert.equal(thread.lastText, "heard hello");
  assert.equal(await thread.stored(), 3);
});

test("a repeated request starts nothing and gives the same conversation", async () => {
  const first = new Thread({ initialMessages: [{ id: "u", role: "user", content: `call pay {"amount":3}` }] });
  const second = new Thread({ threadId: first.threadId, initialMessages: first.messages });
  for (const thread of [first, second]) await thread.go({ runId: "one" });
  assert.deepEqual([second.messages, second.pendingInterrupts], [first.messages, first.pendingInterrupts]);
  for (const thread of [first, second]) await thread.go({ runId: "two", ...thread.resolve(true) });
  assert.deepEqual(second.transcript, first.transcript);
  assert.equal(await first.stored(), 4);
});

test("a client with no messages gets the conversation, the state and the open interrupt", async () => {
  const first = new Thread();
  await first.say(`call add {"name":"tea"}`);
  await first.say(`call pay {"amount":3}`);
  const second = new Thread({ threadId: first.threadId });
  await second.go();
  assert.deepEqual([second.transcript, second.state, second.pendingInterrupts], [first.transcript, first.state, first.pendingInterrupts]);
});

test("a client that lost its connection rejoins the run", async () => {
  const first = new Thread();
  await first.say("hold", {}, () => first.abortRun()).catch(() => {});
  const second = new Thread({ threadId: first.threadId, initialMessages: first.messages });
  await second.go({}, release);
  assert.deepEqual(second.transcript, ["user: hold", "assistant: first second"]);
});

test("text of a failed attempt is taken back", async () => {
  const thread = new Thread();
  await thread.say("hold retry", {}, release);
  assert.deepEqual(thread.transcript, ["user: hold retry", "assistant: another"]);
});

test("a stopped run is cancelled, and keeps its text", async () => {
  const thread = new Thread();
  const end = await thread.say("hold", {}, () => fetch(`${base}/v1/sessions/${thread.threadId}/stop`, { method: "POST", headers }));
  assert.deepEqual([end.outcome, thread.lastText], [{ type: "cancelled" }, "first "]);
});

/** @param {Thread} thread */
const retry = (thread) => fetch(`${base}/v1/sessions/${thread.threadId}/retry`, { method: "POST", headers });

test("a run that is retried goes on with its messages and its state", async () => {
  const first = new Thread();
  assert.equal((await first.say(`call add {"name":"failure"}`, { runId: "one" })).type, "RUN_ERROR");
  assert.equal((await retry(first)).status, 202);
  const repeat = new Thread({ threadId: first.threadId, initialMessages: first.messages.slice(0, 1) });
  const fresh = new Thread({ threadId: first.threadId });
  /** @param {Thread} thread */
  const replies = (thread) => thread.messages.filter((m) => m.role === "assistant").map((m) => `${m.id.split("-").at(-1)} ${m.content}`);
  for (const thread of [first, repeat, fresh]) {
    assert.deepEqual((await thread.go({ runId: "one" })).outcome, { type: "success" });
    assert.deepEqual(replies(thread), ["1 Calling.", "2 got added failure"]);
    assert.deepEqual(thread.state.cart, ["failure"]);
  }
});

test("a parked run says so, also to a client that rejoins it", async () => {
  /** @param {Thread} thread @param {() => unknown} act */
  const whenParked = (thread, act) => thread.subscribe({ onCustomEvent: () => void act() });
  const first = new Thread();
  whenParked(first, () => first.abortRun());
  await first.say(`call add {"name":"outage"}`).catch(() => {});
  const second = new Thread({ threadId: first.threadId });
  whenParked(second, () => retry(second));
  assert.deepEqual((await second.go()).outcome, { type: "success" });
  for (const { events } of [first, second]) {
    const custom = events.filter((event) => event.type === "CUSTOM");
    assert.match(JSON.stringify(custom), /^\[{"type":"CUSTOM","name":"run_parked","value":{[^}]*it is away[^}]*}}]$/);
  }
  assert.equal(second.lastText, "got added outage");
});

test("a timer and a signal are no interrupts, and the stream lasts through them", async () => {
  const thread = new Thread();
  thread.signalWhenAsked();
  assert.deepEqual((await thread.say("call ship {}")).outcome, { type: "success" });
  assert.equal(thread.lastText, "got shipped by bike");

  await thread.say(`call ship {}; pay {"amount":3}`);
  assert.deepEqual(thread.pendingInterrupts.map((i) => i.toolCallId), [thread.callOf("pay")]);
  await thread.api("/signals/picked-up", { value: "van" });
  await thread.go(thread.resolve(true));
  assert.equal(thread.lastText, `got shipped by van | {"amount":3}`);
});

test("a prompt behind a workflow waits its turn, and the workflow stays out of the conversation", async () => {
  const thread = new Thread();
  await thread.say("hello");
  await thread.api("/calls", { tool: "ship", wait: true });
  thread.signalWhenAsked();
  await thread.say("next");
  assert.equal(thread.lastText, "heard next");

  await thread.api("/calls", { tool: "pay", arguments: { amount: 3 }, wait: true });
  await thread.say("last");
  assert.deepEqual(thread.pendingInterrupts.map((i) => [i.reason, i.toolCallId]), [["confirmation", undefined]]);
  await thread.go(thread.resolve(true));
  const said = ["hello", "next", "last"].flatMap((text) => [`user: ${text}`, `assistant: heard ${text}`]);
  assert.deepEqual(thread.transcript, said);

  await thread.api("/calls", { tool: "pay", arguments: { amount: 4 }, wait: true });
  const reloaded = new Thread({ threadId: thread.threadId });
  await reloaded.go();
  assert.deepEqual((await reloaded.go(reloaded.resolve(true))).result, { amount: 4 });
  assert.deepEqual(reloaded.transcript, said);
});

test("the conversation goes on beside a background call, whose result comes once", async () => {
  const thread = new Thread();
  assert.deepEqual((await thread.say("call print {}")).outcome, { type: "success" });
  while ((await thread.api("")).pending.length === 0);
  await thread.say("meanwhile");
  assert.equal(thread.lastText, "heard meanwhile");
  const { calls, pending } = thread.custom("background");
  assert.deepEqual([calls?.map((call) => call.id), pending.map((wait) => wait.kind)], [["bg_1"], ["external"]]);

  await thread.go({ resume: [{ interruptId: pending[0].id, status: "resolved", payload: "two pages" }] });
  while ((await thread.api("")).background_calls);
  const reloaded = new Thread({ threadId: thread.threadId });
  await reloaded.go();
  assert.match(reloaded.lastText, /^heard <background_result id="bg_1".*two pages/s);
  assert.equal(reloaded.messages.filter((m) => m.role === "tool").length, 1);
});

/** @param {Thread} thread @returns {Promise<string[]>} the texts of the prompts on the current branch */
const prompts = async (thread) => {
  /** @type {{items: {origin?: string, parts: {text: string}[]}[]}} */
  const { items } = await thread.api("/messages");
  return items.filter((m) => m.origin === "prompt").map((m) => m.parts[0].text);
};

/** @param {string[]} texts */
async function after(...texts) {
  const thread = new Thread();
  for (const text of texts) await thread.say(text);
  return thread;
}

/** Cuts the conversation after a user's message, which may change. @param {Thread} thread @param {string} text @param {{id?: string, content?: string}} [changes] */
function cutAt(thread, text, changes) {
  const at = thread.messages.findLastIndex((m) => m.role === "user" && m.content === text);
  thread.setMessages([...thread.messages.slice(0, at), Object.assign({}, thread.messages[at], changes)]);
}

test("an edit rewinds, with the message's id or a new one, and after a reload", async () => {
  const thread = await after("one", "two", "three");
  cutAt(thread, "two", { content: "same id" });
  await thread.go();
  assert.deepEqual(await prompts(thread), ["one", "same id"]);
  cutAt(thread, "same id", { id: randomUUID(), content: "new id" });
  const request = structuredClone(thread.messages);
  await thread.go({ runId: "edit" });
  await new Thread({ threadId: thread.threadId, initialMessages: request }).go({ runId: "edit" });
  assert.deepEqual([await prompts(thread), (await thread.api("/branches")).items.length], [["one", "new id"], 3]);

  const reloaded = new Thread({ threadId: thread.threadId });
  await reloaded.go();
  assert.deepEqual(reloaded.transcript, thread.transcript);
  cutAt(reloaded, "one", { content: "first" });
  await reloaded.go();
  assert.deepEqual([await prompts(thread), reloaded.transcript], [["first"], ["user: first", "assistant: heard first"]]);
});

test("regenerating rewinds the state too, and tells of the effects", async () => {
  const thread = new Thread({ initialState: { coupon: "TEN", theme: "dark" } });
  const order = `call add {"name":"tea"}`;
  await thread.say(order);
  cutAt(thread, order);
  await thread.go();
  assert.match(JSON.stringify(thread.custom("rewound")), /"tool":"add".*"result":"added tea"/);
  assert.deepEqual([await prompts(thread), thread.state.cart], [[order], ["tea"]]);

  cutAt(thread, order, { content: "show" });
  thread.setState({ ...thread.state, theme: "light" });
  await thread.go();
  assert.deepEqual(thread.state, { coupon: "TEN", theme: "light" });
  assert.match(thread.lastText, /earlier_calls.*added tea/);
});

test("an edit stops the run that it replaces, and keeps an earlier prompt that failed", async () => {
  const first = await after("one", "fail");
  await first.say("hold", {}, () => first.abortRun()).catch(() => {});
  const thread = new Thread({ threadId: first.threadId, initialMessages: first.messages });
  cutAt(thread, "hold", { content: "two" });
  await thread.go();
  assert.deepEqual([await prompts(thread), thread.lastText], [["one", "fail", "two"], "heard two"]);
});

test("a client that sends a part of its conversation, or has missed a part, rewinds nothing", async () => {
  const thread = await after("one", "two");
  /** @param {import("@ag-ui/core").Message[]} held @param {string} id @param {string} content @param {RunParameters} [parameters] */
  const send = (held, id, content, parameters) =>
    new Thread({ threadId: thread.threadId, initialMessages: [...held, { id, role: "user", content }] }).go(parameters);
  await thread.say("three");
  await send(thread.messages.slice(-2), randomUUID(), "last turn");
  await send(thread.messages, randomUUID(), "stale", { forwardedProps: { rewind: false } });
  await send([], randomUUID(), "one");
  await send([{ id: "a-1", role: "assistant", content: "heard one" }], randomUUID(), "own ids");
  assert.deepEqual(await prompts(thread), ["one", "two", "three", "last turn", "stale", "one", "own ids"]);
  await send([], randomUUID(), "anew", { forwardedProps: { rewind: true } });
  assert.deepEqual(await prompts(thread), ["anew"]);

  const plain = new Thread();
  for (const content of ["yes", "no", "yes"]) {
    plain.setMessages([{ id: "1", role: "user", content }]);
    await plain.go();
  }
  await plain.api("/prompt", { input: "by mail", wait: true });
  await plain.say("next");
  assert.deepEqual(await prompts(plain), ["yes", "no", "yes", "by mail", "next"]);
});

test("a request with nothing new brings a client to where another has rewound", async () => {
  const thread = await after("one", `call add {"name":"jam"}`);
  const stale = new Thread({ threadId: thread.threadId, initialMessages: thread.messages });
  await thread.api("/rewind", {});
  assert.deepEqual((await thread.go()).outcome, { type: "success" });
  const said = () => thread.transcript.filter((line) => !line.startsWith("reasoning")); // which the client never lets go
  assert.deepEqual([said(), thread.state], [["user: one", "assistant: heard one"], {}]);
  await stale.say("two");
  assert.deepEqual(await prompts(thread), ["one", "two"]);
  await thread.api("/rewind", { before: 0 });
  await thread.go();
  assert.deepEqual(said(), []);
});

test("an imported prompt is edited under a new id too", async () => {
  const thread = new Thread({ threadId: randomUUID() });
  const messages = ["one", "first", "two", "second"].map((content, i) => ({ role: i % 2 ? "assistant" : "user", content }));
  const body = JSON.stringify({ format: "openai", id: thread.threadId, messages });
  await fetch(`${base}/v1/import/history`, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body });
  await thread.go();
  await thread.api("/prompt", { input: "by mail", wait: true });
  await thread.say("next");
  assert.deepEqual(await prompts(thread), ["one", "two", "by mail", "next"]);
  thread.setMessages(thread.messages.slice(0, 2));
  await thread.say("edited");
  assert.deepEqual(await prompts(thread), ["one", "edited"]);
});
