package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
)

func (a *app) serveCommand() *cobra.Command {
	var (
		flags          serveFlags
		agentFiles     []string
		workers        int
		reloadOnHangup bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent over HTTP and JSON-RPC",
		Long: `Serve the agent over HTTP and, with --rpc, JSON-RPC. Callers need the token in
HEDDLE_TOKEN; without one, a token is generated and printed. The key auth in
agent.yaml lets in users, and programs with keys of their own.

With --agent, once for each file, several agents share the server and the first
file's store. Each is under /agents/NAME/, and the first also at the root.

Runs that an earlier process left unfinished are resumed. With the postgres
backend, every server on the database shares the work. SIGTERM or Ctrl-C lets
the steps in flight finish, and a second one does not wait. POST /v1/reload
applies a changed agent.yaml.

GET /readyz says if the server can take work, and GET /metrics is for Prometheus.
Set OTEL_EXPORTER_OTLP_ENDPOINT to export traces and metrics.`,
		Example: `  heddle serve
  heddle serve --agent support.yaml --agent billing.yaml
  heddle serve --http :5314 --allow-host agent.example.com --rpc 127.0.0.1:15314`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if workers < 1 || workers > 10_000 {
				return usagef("--workers must be from 1 to 10000")
			}
			endpoints, err := flags.listen()
			if err != nil {
				return err
			}
			defer endpoints.close()
			var hangups <-chan os.Signal
			if reloadOnHangup {
				hangups = takeHangups()
			}
			files, err := a.loadServed(agentFiles)
			if err != nil {
				return err
			}
			return a.serveConfigured(cmd.Context(), endpoints, files, workers, hangups)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringArrayVar(&agentFiles, "agent", nil, "serve the agent of this `FILE`, in place of -c (repeatable)")
	_ = cmd.MarkFlagFilename("agent", "yaml", "yml")
	cmd.Flags().IntVar(&workers, "workers", 512, "work on at most `N` sessions of each agent at once")
	cmd.Flags().BoolVar(&reloadOnHangup, "reload-on-sighup", false, "reload agent.yaml at SIGHUP, which otherwise stops the server")
	cmd.Flags().Var(&a.logFormat, "log-format", "write the log on stderr in this `FORMAT`: text or json")
	return cmd
}

// loadServed returns the files that --agent names, or else the usual one.
func (a *app) loadServed(paths []string) ([]*config.File, error) {
	switch {
	case len(paths) == 0:
		file, err := a.load(false)
		return []*config.File{file}, err
	case a.configPath != "":
		return nil, usagef("-c and --agent cannot be used together: give each file with --agent")
	case slices.ContainsFunc(paths, func(path string) bool { return strings.TrimSpace(path) == "" }):
		return nil, usagef("--agent is empty")
	default:
		return config.LoadGroup(paths, a.overrides)
	}
}

func (a *app) serveConfigured(ctx context.Context, endpoints *endpoints, files []*config.File, workers int, hangups <-chan os.Signal) error {
	if err := endpoints.admit(files); err != nil {
		return err
	}
	work := &servedWork{app: a, workers: workers, log: a.serverLogger()}
	opts := config.OpenOptions{Logger: work.log, Customize: func(options *heddle.Options) error { return work.share(ctx, options) }}
	return a.withServedAgents(ctx, endpoints, files, opts, func(group config.Group) error {
		ctx, release := untilSignal(ctx)
		defer release()
		if err := work.start(ctx, group, files); err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		reloads := &reloader{app: a, work: work}
		reloads.reloadOn(ctx, hangups, release)
		endpoints.options.Reload = reloads.reload
		return a.serve(ctx, endpoints, group.Agents(), work.drain)
	})
}
