package main

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/display"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/history"
)

// shownRepairs is how many repairs get a warning.
const shownRepairs = 20

func (a *app) importCommand() *cobra.Command {
	opts := heddle.HistoryOptions{Session: heddle.SessionOptions{Meta: map[string]string{}}}
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Store an exported session, or a history from another system, from a file or stdin",
		Example: "  heddle -c old.yaml sessions export s1 | heddle -c new.yaml sessions import\n" +
			"  heddle sessions import --format openai --meta user=u42 chat.json",
		Args: needs("", 0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			isHistory := cmd.Flags().Changed("format")
			if err := history.CheckFormat(string(opts.Format)); isHistory && err != nil {
				return usagef("%w", err)
			}
			if !isHistory && (opts.KeepSystem || len(opts.Session.Meta) > 0 || opts.Session.Model != "") {
				return usagef("--keep-system, --meta and --session-model need --format: an export has its own instruction, meta and model")
			}
			from := a.stdin
			if len(args) == 1 && args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return usagef("%w", err)
				}
				defer file.Close()
				from = file
			} else if len(args) == 0 && terminal.Is(from) {
				return usagef("import needs a file, or an export on stdin")
			}
			if isHistory {
				return a.importHistory(cmd.Context(), from, opts)
			}
			return a.importExport(cmd.Context(), from, opts.Session.ID)
		},
	}
	cmd.Flags().StringVar(&opts.Session.ID, "id", "", "store it under this `ID` instead of its own")
	cmd.Flags().StringVar((*string)(&opts.Format), "format", "", "read messages in this `FORMAT`: openai, anthropic or ai-sdk")
	cmd.Flags().BoolVar(&opts.KeepSystem, "keep-system", false, "make the history's system text the session's instruction")
	cmd.Flags().Var(metaValue(opts.Session.Meta), "meta", "give the session this meta, as `KEY=VALUE`")
	cmd.Flags().StringVar(&opts.Session.Model, "session-model", "", "give the session the model with this `NAME` under the key models")
	return cmd
}

// importExport opens the sub-agents too, since the export may have children that are theirs.
func (a *app) importExport(ctx context.Context, from io.Reader, id string) error {
	return a.withAgent(ctx, config.OpenOptions{ReadOnly: true, ForErasure: true}, func(ctx context.Context, host *host) error {
		session, err := host.Agent.Sessions().Import(ctx, from, id)
		if err != nil {
			return err
		}
		return a.printNew(ctx, session)
	})
}

func (a *app) importHistory(ctx context.Context, from io.Reader, opts heddle.HistoryOptions) error {
	return a.withAgent(ctx, readOnly, func(ctx context.Context, host *host) error {
		session, repairs, err := host.Agent.Sessions().ImportHistory(ctx, from, opts)
		if err != nil {
			return err
		}
		info, err := session.Info(ctx)
		if err != nil {
			return err
		}
		if !a.json {
			a.warnOfRepairs(repairs)
		}
		return a.print(api.Imported{Session: info, Repairs: repairs}, info.ID+"\n")
	})
}

func (a *app) warnOfRepairs(repairs []heddle.Repair) {
	for _, repair := range repairs[:min(len(repairs), shownRepairs)] {
		if repair.Message == 0 {
			a.warnf("%s", repair.Detail)
		} else {
			a.warnf("message %d: %s", repair.Message, repair.Detail)
		}
	}
	if more := len(repairs) - shownRepairs; more > 0 {
		a.warnf("and %s, which --json lists", display.Count(more, "more repair"))
	}
}
