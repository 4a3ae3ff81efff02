package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/store/postgres"
)

func (a *app) serveCommand() *cobra.Command {
	var (
		flags          serveFlags
		workers        int
		reloadOnHangup bool
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the agent over HTTP and JSON-RPC",
		Long: `Serve the agent over HTTP and, with --rpc, JSON-RPC. Callers need the token in
HEDDLE_TOKEN; without one, a token is generated and printed. The key auth in
agent.yaml lets in users, and programs with keys of their own.

Runs that an earlier process left unfinished are resumed. With the postgres
backend, every server on the database shares the work. SIGTERM or Ctrl-C lets
the steps in flight finish, and a second one does not wait. POST /v1/reload
applies a changed agent.yaml.

GET /readyz says if the server can take work, and GET /metrics is for Prometheus.
Set OTEL_EXPORTER_OTLP_ENDPOINT to export traces and metrics.`,
		Example: `  heddle serve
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
			return a.serveConfigured(cmd.Context(), endpoints, workers, hangups)
		},
	}
	flags.register(cmd)
	cmd.Flags().IntVar(&workers, "workers", 512, "work on at most `N` sessions at once")
	cmd.Flags().BoolVar(&reloadOnHangup, "reload-on-sighup", false, "reload agent.yaml at SIGHUP, which otherwise stops the server")
	cmd.Flags().Var(&a.logFormat, "log-format", "write the log on stderr in this `FORMAT`: text or json")
	return cmd
}

func (a *app) serveConfigured(ctx context.Context, endpoints *endpoints, workers int, hangups <-chan os.Signal) error {
	var node *cluster.Node
	shareWork := func(options *heddle.Options) (err error) {
		options.Limits.Workers = workers
		if store, shared := options.Store.(*postgres.Store); shared && node == nil { // a reload keeps the node
			node, err = cluster.New(ctx, store, cluster.Options{AgentID: options.ID, Workers: workers, Logger: options.Logger})
			options.Dispatcher = node
		}
		return err
	}
	opts := config.OpenOptions{Logger: a.serverLogger(), Customize: shareWork}
	return a.withServedAgent(ctx, endpoints, opts, func(ctx context.Context, host *host) error {
		if err := endpoints.admit(host.file); err != nil {
			return err
		}
		ctx, release := untilSignal(ctx)
		defer release()
		for _, warning := range host.file.Warnings() {
			a.warnf("%s", warning)
		}
		// A run that is taken up without a key would fail, and could then not be resumed.
		keyless := host.checkModel()
		drain := host.Agent.Close
		var err error
		switch {
		case node != nil && keyless != nil:
			err = keyless
		case node != nil:
			err, drain = node.Start(host.Agent), node.Close
		case keyless != nil:
			a.warnf("%v; until then prompts fail, and unfinished runs are left as they are", keyless)
		default:
			err = host.Agent.Recover(ctx)
		}
		if err == nil {
			err = host.DeclareJobs(ctx)
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
		reloads := &reloader{app: a, host: host, keyless: keyless != nil}
		reloads.reloadOn(ctx, hangups, release)
		endpoints.options.Reload = reloads.reload
		return a.serve(ctx, endpoints, host.Agent, drain)
	})
}
