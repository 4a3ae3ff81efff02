package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/provider/anthropic"
	"github.com/heddle/heddle/provider/gemini"
	"github.com/heddle/heddle/provider/openai"
)

func (a *app) explainCommand() *cobra.Command {
	var request bool
	cmd := &cobra.Command{
		Use:   "explain SESSION [STEP]",
		Short: "Show what the model saw at a step, what was left out, and why",
		Long: `Show what the model saw at a step, what was left out, and why.
Steps count from 0 through the session. Without STEP, list them.`,
		Example: "  heddle explain s1 4 --request | jq .messages",
	}
	cmd.Flags().BoolVar(&request, "request", false, "print the request's body alone, byte for byte (default the last step's)")
	a.agentFlag(cmd)
	return a.onSession(cmd, 1, func(ctx context.Context, session *heddle.Session, args []string) error {
		if len(args) == 0 && !request {
			return a.listSteps(ctx, session)
		}
		step, err := chooseStep(ctx, session, args)
		if err != nil {
			return err
		}
		x, err := session.Explain(ctx, step, replayers()...)
		if err != nil {
			return err
		}
		if request {
			return a.printRequest(x)
		}
		return a.print(x, a.explanation(session.ID(), x))
	})
}

// replayers has every wire format, since a step may have gone to another provider than today's.
func replayers() []model.Replayer {
	return []model.Replayer{openai.New(openai.Options{}), anthropic.New(anthropic.Options{}), gemini.New(gemini.Options{})}
}

func chooseStep(ctx context.Context, session *heddle.Session, args []string) (int, error) {
	if len(args) == 0 {
		info, err := session.Info(ctx)
		return max(info.Steps-1, 0), err
	}
	step, err := strconv.Atoi(args[0])
	if err != nil || step < 0 {
		return 0, usagef("a step is a number from 0, not %q", args[0])
	}
	return step, nil
}

func (a *app) printRequest(x heddle.Explanation) error {
	if x.Body == "" {
		return fmt.Errorf("step %d: %s", x.Index, x.Note)
	}
	if !x.Exact {
		a.warnf("%s", x.Note)
	}
	return a.printExact(func(to io.Writer) error {
		_, err := io.WriteString(to, x.Body)
		return err
	})
}

func (a *app) listSteps(ctx context.Context, session *heddle.Session) error {
	steps, err := collect(session.Steps(ctx, 0))
	if err != nil {
		return err
	}
	rows := table{{"STEP", "TIME", "MODEL", "ESTIMATE", "INPUT", "CACHED", "OUTPUT"}}
	for _, s := range steps {
		input, cached, output := "-", "-", "-"
		if isCounted(s) {
			input, cached, output = display.Number(s.Usage.InputTokens), display.Number(s.Usage.CachedTokens), display.Number(s.Usage.OutputTokens)
		}
		rows.add(strconv.Itoa(s.Index), localTime(s.At), s.Model, display.Number(s.Estimate), input, cached, output)
	}
	return a.print(api.Page[heddle.Step]{Items: steps}, rows.String())
}

func (a *app) explanation(session string, x heddle.Explanation) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Step %d, sent to %s at %s in %s\n\n", x.Index, x.Model, localTime(x.At), x.RunID)
	text.WriteString(tokenLines(x.Tokens))
	fmt.Fprintf(&text, "%9s  estimated in all, of a budget of %s; relief starts at %s\n",
		display.Number(x.Estimate), display.Number(x.Budget), display.Number(x.PressureLine))
	fmt.Fprintf(&text, "\nThe provider counted %s.\n", counted(x.Step))
	for _, fact := range [][2]string{
		{"Served by", x.ServedModel}, {"Request id", x.RequestID}, {"Refusal", string(x.StopDetails)}, {"Warning", strings.Join(x.Warnings, "; ")},
	} {
		if fact[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n", fact[0], fact[1])
		}
	}
	if len(x.Relief) > 0 {
		text.WriteString("\nRelief\n")
	}
	for _, relief := range x.Relief {
		fmt.Fprintf(&text, "  %s: %s\n    why: %s\n", relief.Stage, display.Relief(relief), relief.Reason)
		if len(relief.Items) > 0 {
			label := "items"
			if relief.Stage == heddle.StageSummary {
				label = "kept verbatim"
			}
			fmt.Fprintf(&text, "    %s: %s\n", label, strings.Join(relief.Items, " "))
		}
	}
	if x.Snapshot != "" {
		fmt.Fprintf(&text, "\nSnapshot\n  %s\n", strings.ReplaceAll(x.Snapshot, "\n", "\n  "))
	}
	if len(x.Changes) > 0 {
		text.WriteString("\nChanges to state\n")
	}
	for _, change := range x.Changes {
		fmt.Fprintf(&text, "  %s\n", display.Change(change))
	}
	if x.Exact {
		fmt.Fprintf(&text, "\nThe exact request, %s: %s\n", display.Count(len(x.Body), "byte"), a.commandLine("explain", session, strconv.Itoa(x.Index), "--request"))
	} else {
		fmt.Fprintf(&text, "\nRequest: %s\n", x.Note)
	}
	return text.String()
}

// isCounted reports whether the provider stated the step's usage.
func isCounted(step heddle.Step) bool { return !step.UsageEstimated && step.Usage != model.Usage{} }

func counted(step heddle.Step) string {
	usage := step.Usage
	if !isCounted(step) {
		return "nothing"
	}
	text := fmt.Sprintf("%s in, %s of them cached, and %s out",
		display.Count(usage.InputTokens, "token"), display.Number(usage.CachedTokens), display.Number(usage.OutputTokens))
	if usage.ReasoningTokens > 0 {
		text += ", " + display.Number(usage.ReasoningTokens) + " of them reasoning"
	}
	return text
}

// tokenLines lists the parts of a request that are not empty, in the order in which they are sent.
func tokenLines(t heddle.Tokens) string {
	var lines strings.Builder
	for _, part := range []struct {
		name   string
		tokens int
	}{
		{"tools", t.Tools}, {"system", t.System}, {"memory", t.Memory}, {"summary", t.Summary},
		{"history", t.History}, {"snapshot", t.Snapshot}, {"output schema", t.Schema},
	} {
		if part.tokens > 0 {
			fmt.Fprintf(&lines, "%9s  %s\n", display.Number(part.tokens), part.name)
		}
	}
	return lines.String()
}

// collect returns all of a sequence, as a slice that is never nil, or its first error.
func collect[T any](sequence iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range sequence {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
