package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/chat"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/tool"
)

func (a *app) resumeCommand() *cobra.Command {
	var approve, reject, answer []string
	var retry bool
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Continue an interrupted or waiting run",
		Long: `Continue a run that was interrupted, or answer the calls that it waits for.
With nothing to continue, print the last run's result. With --retry, go on with a
run that has failed, or try a parked one at once.`,
		Example:     `  heddle resume -s s1 --approve ID --reject "ID2=not that file"`,
		Args:        noArgs,
		Annotations: annotate(takesContinue, takesEvents, printsResult),
		RunE: func(cmd *cobra.Command, _ []string) error {
			verdicts, err := parseVerdicts(approve, reject, answer)
			if err != nil {
				return err
			}
			if retry && len(verdicts) > 0 {
				return usagef("--retry takes no answers: a run that has failed waits for none")
			}
			return a.withObservedAgent(cmd.Context(), func(ctx context.Context, host *host) error {
				session, err := a.findSession(ctx, host, a.session)
				if err != nil {
					return err
				}
				if retry {
					return a.retry(ctx, host, session)
				}
				return a.resume(ctx, host, session, verdicts)
			})
		},
	}
	a.sessionFlag(cmd, "the session's `ID`")
	cmd.Flags().StringArrayVar(&approve, "approve", nil, "approve the call that waits under `ID` (repeatable)")
	cmd.Flags().StringArrayVar(&reject, "reject", nil, "reject a wait, as `ID[=REASON]` (repeatable)")
	cmd.Flags().StringArrayVar(&answer, "answer", nil, "answer a question or an external tool, as `ID=TEXT` (repeatable)")
	cmd.Flags().BoolVar(&retry, "retry", false, "go on with a run that has failed, or try a parked one at once")
	return cmd
}

func (a *app) retry(ctx context.Context, host *host, session *heddle.Session) error {
	if err := host.checkModelOf(ctx, session); err != nil {
		return err
	}
	return a.follow(ctx, host, session, false, func() (*heddle.Run, error) { return api.RetryRun(ctx, session, "") })
}

// warnIfParked says why a run that is about to be followed will be silent for a while.
func (a *app) warnIfParked(info heddle.SessionInfo) {
	if info.ParkedUntil.After(time.Now()) {
		a.warnf("the run is %s; to try it now, use %s", display.ParkedUntil(info.ParkedUntil), a.commandLine("resume", "-s", info.ID, "--retry"))
	}
}

func (a *app) resume(ctx context.Context, host *host, session *heddle.Session, verdicts []verdict) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	for _, v := range verdicts {
		if err := v.check(info); err != nil {
			return err
		}
	}
	// Without a key the run would fail, and so use up the answers.
	if len(verdicts) > 0 || info.Phase == heddle.PhaseActive || chat.BackgroundIsBusy(info) {
		if err := host.checkModelFor(info); err != nil {
			return err
		}
	}
	a.warnIfParked(info)
	return a.follow(ctx, host, session, false, func() (first *heddle.Run, err error) {
		if len(verdicts) == 0 {
			return session.Resume(ctx)
		}
		for _, v := range verdicts {
			run, err := session.Answer(ctx, v.id, v.answer)
			if err != nil {
				return nil, err
			}
			if first == nil {
				first = run
			}
		}
		return first, nil
	})
}

// verdict is the answer that the command line gives to one wait.
type verdict struct {
	id     string
	answer tool.Answer
}

func parseVerdicts(approvals, rejections, answers []string) (verdicts []verdict, err error) {
	for _, id := range approvals {
		verdicts = append(verdicts, verdict{id, tool.Answer{Decision: tool.Approve}})
	}
	for _, rejection := range rejections {
		id, reason, _ := strings.Cut(rejection, "=")
		verdicts = append(verdicts, verdict{id, tool.Answer{Decision: tool.Reject, Error: reason}})
	}
	for _, answer := range answers {
		id, text, found := strings.Cut(answer, "=")
		if !found {
			return nil, usagef("--answer takes ID=TEXT, not %q", answer)
		}
		verdicts = append(verdicts, verdict{id, tool.TextAnswer(text)})
	}
	for i, v := range verdicts {
		if slices.ContainsFunc(verdicts[:i], func(earlier verdict) bool { return earlier.id == v.id }) {
			return nil, usagef("%s is answered twice; no answer was sent", v.id)
		}
		verdicts[i].answer.By = userName()
	}
	return verdicts, nil
}

// check reports why the session would refuse the verdict.
func (v verdict) check(info heddle.SessionInfo) error {
	var open []string
	for _, pending := range info.Pending {
		switch needsApproval := pending.Kind == tool.WaitApproval || pending.Kind == tool.WaitTimer; {
		case pending.ID != v.id:
			open = append(open, pending.ID)
		case pending.Kind == tool.WaitTimer && v.answer.Decision == "":
			return usagef("%s is a timer: --approve ends it early; no answer was sent", v.id)
		case needsApproval && v.answer.Decision == "":
			return usagef("%s waits for approval: use --approve or --reject; no answer was sent", v.id)
		case !needsApproval && v.answer.Decision == tool.Approve:
			return usagef("%s waits for an answer: use --answer %[1]s=TEXT or --reject; no answer was sent", v.id)
		default:
			return nil
		}
	}
	waits := "it waits for nothing"
	if len(open) > 0 {
		waits = "it waits for " + strings.Join(open, ", ")
	}
	return api.Errorf(heddle.CodeNotFound, "session %q has no open wait %q (%s); no answer was sent", info.ID, v.id, waits)
}
