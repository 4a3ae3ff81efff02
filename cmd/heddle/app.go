package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// app is what all commands share: the global flags and the standard streams.
type app struct {
	configPath string
	// configs counts how often -c was given.
	configs int
	// readAgent names the agent whose sessions are read, if that is not the file's own.
	readAgent string
	overrides config.Overrides
	json      bool
	events    bool
	session   string
	latest    bool
	// sessionModel names one of the file's models.
	sessionModel string
	meta         metaValue
	verbose      bool
	logFormat    logFormat

	// neverAsk keeps questions off the terminal.
	neverAsk bool
	// rewound is what the command's edit or regeneration has left, for its result.
	rewound *heddle.Rewound

	stdin          *os.File
	stdout, stderr *output
	// style suits stderr.
	style terminal.Style
	// warned holds the warnings that were printed.
	warned sync.Map
}

func newApp() *app {
	return &app{
		stdin: os.Stdin, stdout: &output{file: os.Stdout}, stderr: &output{file: os.Stderr},
		style: terminal.StyleOf(os.Stderr), meta: metaValue{}, logFormat: logText,
	}
}

// printsResult annotates a command whose JSON is a run's result, even for an error.
const printsResult = "result"

// Annotations by which a command accepts the global flags that only some can use.
const takesContinue, takesEvents = "continue", "events"

func annotate(names ...string) map[string]string {
	annotations := map[string]string{}
	for _, name := range names {
		annotations[name] = "yes"
	}
	return annotations
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "heddle",
		Short: "Run long-lived, tool-using LLM agents",
		Example: `  heddle demo                          see it work, with no key
  heddle init                          write an agent.yaml
  heddle run "What is in this folder?"
  heddle -m ollama/qwen3 chat          no file needed`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.VarP(configValue{a}, "config", "c", "the agent's `FILE` (default agent.yaml, in a trusted folder)")
	flags.StringVarP(&a.overrides.Model, "model", "m", "", "the model, as `PROVIDER/NAME`")
	flags.StringVar(&a.overrides.BaseURL, "base-url", "", "the `URL` of the model's server")
	flags.StringVar(&a.overrides.Workspace, "workspace", "", "the `FOLDER` that the tools work in")
	flags.StringArrayVar(&a.overrides.Allow, "allow", nil, "allow a `TOOL`, or all \"writes\" or \"execute\", without asking (repeatable)")
	flags.StringArrayVar(&a.overrides.Deny, "deny", nil, "refuse a `TOOL`, or all \"writes\" or \"execute\" (repeatable)")
	flags.StringVar(&a.overrides.AppVersion, "app-version", os.Getenv("HEDDLE_APP_VERSION"), "the `VERSION` of this deploy, which older ones leave its work to (or HEDDLE_APP_VERSION)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.BoolVar(&a.events, takesEvents, false, "print events as JSON Lines")
	flags.BoolVar(&a.latest, takesContinue, false, "use the session that was active last")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "write the whole log to stderr, not just warnings")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml")
	_ = root.MarkPersistentFlagDirname("workspace")

	root.AddCommand(
		a.runCommand(),
		a.resumeCommand(),
		a.callCommand(),
		a.chatCommand(),
		a.demoCommand(),
		a.initCommand(),
		a.checkCommand(),
		a.trustCommand(),
		a.sessionsCommand(),
		a.scheduleCommand(),
		a.explainCommand(),
		a.serveCommand(),
		a.healthCommand(),
		a.memoryCommand(),
		a.eraseCommand(),
	)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addCompletions(root)
	root.InitDefaultCompletionCmd()
	refuseUnknownCommands(root)
	return root
}

// neverEmpty lists the flags for which an unset shell variable must not pass for
// the default: another file, server, folder or session than the user meant.
var neverEmpty = []string{"config", "model", "base-url", "workspace", "app-version", "session", "session-model", "agent", "id", "schema", "state", "idempotency-key"}

// checkFlags refuses the flags that cmd would otherwise ignore.
func checkFlags(cmd *cobra.Command) error {
	flags := cmd.Flags()
	for _, name := range []string{takesContinue, takesEvents} {
		if flags.Changed(name) && cmd.Annotations[name] == "" {
			return usagef("%s does not take --%s", cmd.CommandPath(), name)
		}
	}
	for _, name := range neverEmpty {
		if flags.Changed(name) && strings.TrimSpace(flags.Lookup(name).Value.String()) == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

// splitCommas keeps an empty value, to be refused, where pflag's lists would drop it.
func splitCommas(values []string) (items []string) {
	for _, value := range values {
		items = append(items, strings.Split(value, ",")...)
	}
	return items
}

// refuseUnknownCommands makes each group of commands fail on a name that it
// lacks, where cobra would print its help and succeed.
func refuseUnknownCommands(group *cobra.Command) {
	if !group.HasSubCommands() {
		return
	}
	group.Args, group.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
		}
		return usagef("unknown command %q; see %s --help", args[0], cmd.CommandPath())
	}
	for _, cmd := range group.Commands() {
		refuseUnknownCommands(cmd)
	}
}

// execute runs a command line and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		parsed = true
		a.warnOfRepeatedConfig()
		a.overrides.Allow, a.overrides.Deny = splitCommas(a.overrides.Allow), splitCommas(a.overrides.Deny)
		if jsonx.ErrMaxDepth != nil {
			return usagef("%w", jsonx.ErrMaxDepth)
		}
		return checkFlags(cmd)
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !parsed {
		a.json = a.json || slices.Contains(args, "--json") // parsing may have ended before it
		err = usagef("%w; see %s --help", err, cmd.CommandPath())
	}
	if lost := a.stdout.lost(); err == nil && lost != nil {
		err = lost
	}
	return a.report(cmd, err)
}

// print writes value with --json, and otherwise text, which it makes safe.
func (a *app) print(value any, text string) error {
	if a.json {
		return terminal.WriteJSON(a.stdout, value)
	}
	_, err := fmt.Fprint(a.stdout, terminal.Safe(text))
	return err
}

// printEvent writes a line of --events, which is the event as the server sends it.
func (a *app) printEvent(event heddle.Event) error {
	return terminal.WriteJSON(a.stdout, api.EventOf(event))
}
