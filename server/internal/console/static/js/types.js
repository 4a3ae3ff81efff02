// @ts-check
// The shapes of the HTTP API, as far as the console reads them. /openapi.json has them whole.

/** @typedef {"active" | "waiting" | "terminal"} Phase */
/** @typedef {{id: string, models?: string[]}} Agent */
/** @typedef {{id: string, title: string, model?: string, phase: Phase, archived: boolean, updated_at: string, parked_until?: string, background_calls?: number, seq: number}} Session */
/** @typedef {{items: Session[], next_cursor: string}} SessionPage */
/** @typedef {{input_tokens: number, cached_tokens: number, output_tokens: number}} Usage */
/** @typedef {{id: string, name: string, arguments: string}} ToolCall */
/** @typedef {{content?: Part[], is_error?: boolean}} ToolResult */
/** @typedef {{kind: string, text?: string, image?: {media_type: string, data: string}, call?: ToolCall}} Part */
/** @typedef {{index: number, parts: Part[], origin?: string, stopped?: boolean}} Message */
/** @typedef {{code: string, message: string, attempt: number, until: string}} Delay */
/** @typedef {{key: string, op: string, value?: unknown}} Change */
/** @typedef {{decision?: string, error?: string, by?: string}} Answer */
/** @typedef {{pending_id: string, attempt: number, until: string}} Lease */
/** @typedef {{name: string, error?: string, outcome_unknown?: boolean, retry?: boolean}} CallStep */
/** @typedef {{id: string, name: string, result?: ToolResult, outcome_unknown?: boolean, detached?: string, arguments?: unknown, step?: CallStep}} CallNews */
/** @typedef {"tools" | "system" | "memory" | "summary" | "history" | "snapshot" | "schema"} RequestPart */

/**
 * @typedef {object} Pending
 * @property {string} id
 * @property {"approval" | "question" | "external" | "signal" | "timer"} kind
 * @property {string} tool
 * @property {unknown} arguments
 * @property {string} call_id
 * @property {string} [name] is what a durable tool calls the wait
 * @property {string} [relayed_id]
 * @property {string} [prompt]
 * @property {{options?: unknown} | null} [payload]
 * @property {string} [expires_at]
 */

/**
 * @typedef {object} Step
 * @property {number} index
 * @property {string} at
 * @property {string} model
 * @property {Record<RequestPart, number>} tokens
 * @property {number} estimate
 * @property {number} budget
 * @property {number} pressure_line
 * @property {Usage} usage
 * @property {boolean} [usage_estimated]
 * @property {string[]} [dropped]
 */

/**
 * @typedef {object} Relief
 * @property {string} stage
 * @property {string} [reason]
 * @property {number} [before]
 * @property {number} [after]
 * @property {string[]} [items]
 * @property {string} [summary]
 * @property {number} [until]
 */

/** @typedef {Step & {relief: Relief[], snapshot: string, changes: Change[], body: string, exact: boolean, note?: string}} Explanation */

/**
 * @typedef {object} SessionEvent
 * @property {string} type
 * @property {number} [seq] is absent on deltas
 * @property {string} [at]
 * @property {string} [run_id]
 * @property {string} [background] is the handle of the background call that the event is about
 * @property {string} [text]
 * @property {Message} [message]
 * @property {Step} [step]
 * @property {CallNews} [call]
 * @property {Lease} [lease]
 * @property {Pending} [pending]
 * @property {Answer} [answer]
 * @property {Change[]} [changes]
 * @property {string[]} [conflicts]
 * @property {{kind: string, names?: string[]}} [action]
 * @property {{from: string, to: string, reason?: string}} [handed_off]
 * @property {{key: string}[]} [contributions]
 * @property {Relief} [relief]
 * @property {Delay} [delay]
 * @property {{to: number, effects: {tool: string}[]}} [rewound]
 * @property {{stop_reason: ?string, error: ?{code: string, message: string}}} [result]
 */

export {};
