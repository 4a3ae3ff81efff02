// Package heddle runs long-lived, tool-using LLM agents.
//
// An [Agent] makes sessions. A [Session] is an append-only journal of events,
// and everything else about it (history, state, pending approvals, what the
// model sees) is folded from that journal. A [Prompt] starts a [Run], which goes
// in steps: one request to the model, then the tool calls in its reply.
//
// Four things hold throughout:
//
//   - Nothing acknowledged is lost, and a call that is not idempotent starts at
//     most once. A run goes on from its journal wherever its process died.
//   - A step has one view. Its model, instruction, env, plugins and state stay
//     the same while it runs.
//   - A request stays within its token budget and keeps its prefix, and the model
//     can read back whatever was left out.
//   - Any past request can be explained, and rebuilt byte for byte.
package heddle
