// Package service carries out the operations of package api on an agent. It is
// all that the transports share, and knows neither of them.
package service

import (
	"context"
	"io"
	"iter"
	"reflect"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
)

// Operation is an operation bound to an agent. It has either Call or Follow,
// which take a pointer to an In.
type Operation struct {
	api.Route
	In, Out reflect.Type
	Call    func(ctx context.Context, in any) (out any, err error)
	// Follow refuses what it can at once, so that a transport can say so before it streams.
	Follow func(ctx context.Context, in any) (Events, error)
	// Download or Upload, if set, is Call with its [api.Lines] as a stream.
	Download func(ctx context.Context, in any, to io.Writer) error
	Upload   func(ctx context.Context, in any, from io.Reader) (out any, err error)
}

// Events is a stream of events.
type Events = iter.Seq2[heddle.Event, error]

type service struct {
	agent     *heddle.Agent
	sessions  *heddle.Sessions
	replayers []model.Replayer
}

// Operations returns every operation.
func Operations(agent *heddle.Agent, replayers []model.Replayer) []Operation {
	s := service{agent, agent.Sessions(), replayers}
	return []Operation{
		call(api.CreateSession, s.create),
		call(api.ListSessions, list(s.sessions.List)),
		call(api.GetSession, s.info),
		call(api.DeleteSession, s.delete),
		onSession(s, api.Rename, rename),
		onSession(s, api.Fork, fork),
		s.exportOperation(),
		s.importOperation(),
		call(api.ImportHistory, s.importHistory),
		call(api.Archive, s.move(s.sessions.Archive)),
		call(api.Unarchive, s.move(s.sessions.Unarchive)),
		call(api.ListArchive, list(s.sessions.Archived)),
		call(api.CleanArchive, s.cleanArchive),

		onSession(s, api.SendPrompt, prompt),
		onSession(s, api.SendAnswer, answer),
		onSession(s, api.Resume, resume),
		onSession(s, api.Retry, retry),
		onSession(s, api.Stop, stop),
		onSession(s, api.Compact, compact),
		onSession(s, api.HandOff, handOff),
		onSession(s, api.SetContext, setContext),
		call(api.GetState, s.state),
		call(api.Messages, s.messages),
		call(api.Steps, s.steps),
		onSession(s, api.Explain, s.explain),
		call(api.Timeline, s.timeline),
		follow(api.Events, s.events),
		call(api.GetRun, s.result),
		call(api.StopRun, s.stopRun),
		follow(api.RunEvents, s.runEvents),

		onSession(s, api.Rewind, rewind),
		onSession(s, api.Edit, edit),
		onSession(s, api.Regenerate, regenerate),
		call(api.ListBranches, s.branches),
		onSession(s, api.SwitchBranch, switchBranch),

		onSession(s, api.CallTool, callTool),
		onSession(s, api.SendSignal, signal),
		call(api.ListBackground, s.background),
		onSession(s, api.CancelBackground, cancelBackground),
		call(api.Claim, s.claim),
		onSession(s, api.Renew, renew),

		call(api.GetAgent, s.describe),
		call(api.GetEnv, s.envNames),
		call(api.SetEnv, s.setEnv),
		call(api.PatchEnv, s.patchEnv),
		call(api.GetInstruction, s.instruction),
		call(api.SetInstruction, s.setInstruction),
		call(api.Erase, s.erase),
		call(api.ListPlugins, s.plugins),
		call(api.RunAction, s.runAction),
		call(api.AddJob, s.addJob),
		call(api.ListJobs, s.jobs),
		call(api.GetJob, s.job),
		call(api.CancelJob, s.cancelJob),
		call(api.DeleteJob, s.deleteJob),
	}
}

// onSession is [call] for an operation on the session that its parameters name.
func onSession[In interface{ Target() string }, Out any](s service, op api.Op[In, Out], do func(context.Context, *heddle.Session, In) (Out, error)) Operation {
	return call(op, func(ctx context.Context, in In) (out Out, err error) {
		session, err := s.sessions.Get(ctx, in.Target())
		if err != nil {
			return out, err
		}
		return do(ctx, session, in)
	})
}

func call[In, Out any](op api.Op[In, Out], do func(context.Context, In) (Out, error)) Operation {
	return Operation{
		Route: api.Route(op), In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out](),
		Call: func(ctx context.Context, in any) (any, error) {
			out, err := do(ctx, *in.(*In))
			if started, is := any(out).(api.Started); is && started.Result != nil {
				return *started.Result, err
			}
			return out, err
		},
	}
}

func follow[In any](op api.Stream[In], open func(context.Context, In) (Events, error)) Operation {
	return Operation{
		Route: api.Route(op), In: reflect.TypeFor[In](), Out: reflect.TypeFor[api.Event](),
		Follow: func(ctx context.Context, in any) (Events, error) { return open(ctx, *in.(*In)) },
	}
}
