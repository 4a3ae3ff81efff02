package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/livecheck"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/model"
)

// checkLive probes the model, and prints each finding as it comes or, as JSON, the whole report.
func (a *app) checkLive(ctx context.Context, file *config.File, report *checkReport) error {
	first := report.request
	target := livecheck.Target{
		UsesTools:  len(first.Tools) > 0 && first.ToolChoice != model.ToolChoiceNone,
		UsesSchema: first.OutputSchema != nil,
		ForcesCall: first.ToolChoice != model.ToolChoiceAuto && first.ToolChoice != model.ToolChoiceNone,
	}
	target.Model, target.Env = file.PrimaryModel()

	say := func(format string, args ...any) {
		if !a.json {
			fmt.Fprintln(a.stdout, terminal.Safe(fmt.Sprintf(format, args...)))
		}
	}
	say("\nAsking %s:", report.Model)
	var usage model.Usage
	for finding := range livecheck.Run(ctx, target) {
		report.Live, usage = append(report.Live, finding), usage.Add(finding.Usage)
		say("  %-6s  %-7s  %s", finding.Probe, finding.Status, finding.Detail)
		for _, line := range append(slices.Clone(finding.Notes), finding.Advice) {
			if line != "" {
				say("%19s%s", "", line)
			}
		}
	}
	if usage != (model.Usage{}) {
		say("That took %s.", display.Usage(usage))
	}
	if err := a.print(report, ""); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Live, func(f livecheck.Finding) bool { return f.Status == livecheck.Failed }) {
		return exitCode(exitFailed)
	}
	return nil
}
