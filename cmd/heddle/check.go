package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/livecheck"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/budget/tokens"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
)

// checkReport is what check finds out.
type checkReport struct {
	Name      string     `json:"name"`
	Model     string     `json:"model"`
	Workspace string     `json:"workspace"`
	Store     string     `json:"store"`
	Tools     []toolCost `json:"tools"`
	// Tokens is a first request less its prompt, and FixedTokens its sum.
	Tokens       heddle.Tokens `json:"tokens"`
	FixedTokens  int           `json:"fixed_tokens"`
	Budget       int           `json:"budget"`
	PressureLine int           `json:"pressure_line"`
	Warnings     []string      `json:"warnings"`
	// Live is set by --live.
	Live []livecheck.Finding `json:"live,omitempty"`

	// request is the agent's first.
	request *model.Request
}

type toolCost struct {
	Name   string `json:"name"`
	Tokens int    `json:"tokens"`
}

func (a *app) checkCommand() *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration, and show its fixed token cost",
		Long: `Validate the configuration, and show the tokens that every request starts with.
It starts the plugins, MCP servers included, and stores nothing. It asks no model,
unless --live is given.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.load(false)
			if err != nil {
				return err
			}
			report := checkReport{
				Name: file.Name(), Model: file.ModelName(), Workspace: file.Workspace(), Store: file.StoreLocation(),
				Tools: []toolCost{}, Warnings: append([]string{}, file.Warnings()...),
			}
			if err := file.CheckModel(); err != nil && live {
				return api.Errorf(codeMissingKey, "%v", err)
			} else if err != nil {
				report.Warnings = append(report.Warnings, fmt.Sprintf("The model cannot answer yet: %v.", err))
			}
			if err := report.measure(cmd.Context(), file); err != nil {
				return configFailure(err)
			}
			if !a.json {
				fmt.Fprint(a.stdout, terminal.Safe(report.String()))
				for _, warning := range report.Warnings {
					a.warnf("%s", warning)
				}
			}
			if live {
				return a.checkLive(cmd.Context(), file, &report)
			}
			return a.print(report, "")
		},
	}
	cmd.Flags().BoolVar(&live, "live", false, "send the model a few small requests, and say what works")
	return cmd
}

// measure has the real agent make a first request, in memory and to a stand-in
// model, so that what its plugins add is counted too.
func (r *checkReport) measure(ctx context.Context, file *config.File) error {
	options, err := file.Options()
	if err != nil {
		return err
	}
	standIn := heddletest.Always(heddletest.Say("."))
	options.Model, options.Resolve, options.Limits.Steps = standIn, nil, 1
	options.Logger = slog.New(slog.DiscardHandler) // the report has the plugins' problems
	agent, err := heddle.New(options)
	if err != nil {
		return err
	}
	defer agent.Close(ctx)
	step, err := firstStep(ctx, agent)
	if err != nil {
		return err
	}
	request := standIn.Requests()[0]
	r.request = request
	prompt := tokens.Message(request.Messages[len(request.Messages)-1])
	step.Tokens.History = max(step.Tokens.History-prompt, 0)
	r.Tokens, r.FixedTokens, r.Budget, r.PressureLine = step.Tokens, step.Estimate-prompt, step.Budget, step.PressureLine
	for _, t := range request.Tools {
		r.Tools = append(r.Tools, toolCost{t.Name, tokens.Tools([]model.Tool{t})})
	}
	if r.FixedTokens > r.PressureLine/2 {
		r.Warnings = append(r.Warnings, "The fixed cost leaves little room for a conversation: raise compaction.input_budget_tokens.")
	}
	r.Warnings = append(r.Warnings, pluginProblems(ctx, agent)...)
	return nil
}

func firstStep(ctx context.Context, agent *heddle.Agent) (heddle.Step, error) {
	session, err := agent.Sessions().Create(ctx, heddle.SessionOptions{})
	if err != nil {
		return heddle.Step{}, err
	}
	run, err := session.Prompt(ctx, heddle.Text("."))
	if err != nil {
		return heddle.Step{}, err
	}
	_, failed := run.Wait(ctx) // only a failure before the first step matters
	for step, err := range session.Steps(ctx, 0) {
		return step, err
	}
	return heddle.Step{}, fmt.Errorf("no request can be sent: %w", failed)
}

func (r *checkReport) String() string {
	var text strings.Builder
	text.WriteString("The configuration is valid.\n\n")
	text.WriteString(table{{"agent", r.Name}, {"model", r.Model}, {"workspace", r.Workspace}, {"sessions", r.Store}}.String())
	text.WriteString("\nTokens in every request, estimated:\n")
	for line := range strings.Lines(tokenLines(r.Tokens)) {
		text.WriteString(strings.Replace(line, "history", "background", 1))
		if strings.HasSuffix(line, "tools\n") {
			for _, t := range r.Tools {
				fmt.Fprintf(&text, "%16s  %s\n", display.Number(t.Tokens), t.Name)
			}
		}
	}
	fmt.Fprintf(&text, "%9s  in all, %.1f%% of the budget of %s\n",
		display.Number(r.FixedTokens), 100*float64(r.FixedTokens)/float64(r.Budget), display.Number(r.Budget))
	return text.String()
}

// pluginProblems waits for the plugins to start, and describes those that cannot do all their work.
func pluginProblems(ctx context.Context, agent *heddle.Agent) (problems []string) {
	_ = agent.Ready(ctx) // the statuses tell what failed
	for _, status := range agent.Plugins().Snapshots() {
		if status.State == plugin.StateError {
			problems = append(problems, fmt.Sprintf("The plugin %s failed to start: %s", status.Name, status.LastError))
		} else if availability, err := agent.Plugins().Availability(ctx, status.Name); err == nil {
			for _, reason := range availability.Reasons {
				problems = append(problems, fmt.Sprintf("The plugin %s reports: %s", status.Name, reason))
			}
		}
	}
	return problems
}
