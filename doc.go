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
//
// # Where to find things
//
// [Options] is filled from the packages beside this one:
//
//   - a model, from provider/openai, provider/anthropic or provider/gemini, or a
//     scripted one from heddletest;
//   - tools, made with [tool.New] or taken from toolkit, and the [state.Slot]
//     values that they write;
//   - a store, from store/sqlite or store/postgres, without which sessions last
//     as long as the process;
//   - the [window.Sections], sources and budget of a request, and any [plugin.Plugin].
//
// Package config makes all that from an agent.yaml. Package server puts an agent
// on the network, client reaches it there, and cluster spreads it over machines.
//
// # Errors
//
// A call that is refused returns an [Error], which matches one of [ErrInvalid]
// and its siblings. A run that does not complete has one in its [Result], and
// [Run.Wait] returns that too.
package heddle
