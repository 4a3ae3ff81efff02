package config

import (
	"cmp"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config/internal/yamlfile"
	"github.com/heddle/heddle/internal/text/dotenv"
	"github.com/heddle/heddle/internal/text/textfile"
	"github.com/heddle/heddle/window"
)

const (
	defaultMaxBytes  = 4 << 20
	maxBytesVariable = "HEDDLE_MAX_CONFIG_BYTES"
	maxIDLength      = 128
)

// loader builds a File and gathers its problems.
type loader struct {
	*File
	overrides Overrides
	// name is the file's path as the user gave it, and dir its absolute folder.
	name, dir string
	yaml      *yamlfile.File
	// elsewhere holds the problems of overrides and of other files.
	elsewhere []Problem
	// unknownTools, if it is set, gets the problems of overrides that name a tool, which another file may have.
	unknownTools map[string]Problem
	// subagentCount is shared by the loaders of a file and of all its sub-agents.
	subagentCount *int
	// texts, if it is set, digests the files that are read.
	texts hash.Hash
}

func newLoader(name string, o Overrides) (*loader, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, &Error{Problems: []Problem{{File: name, Message: err.Error()}}, cause: err}
	}
	l := &loader{File: &File{path: path, maxBytes: defaultMaxBytes}, overrides: o, name: name, dir: filepath.Dir(path), subagentCount: new(0)}
	if text := os.Getenv(maxBytesVariable); text != "" {
		if l.maxBytes, err = strconv.ParseInt(text, 10, 48); err != nil || l.maxBytes < 1 {
			return nil, &Error{Problems: []Problem{{Key: maxBytesVariable, Message: fmt.Sprintf("must be a number of bytes, but is %q", text)}}}
		}
	}
	return l, nil
}

func (l *loader) load() (*File, error) {
	text, err := l.read(l.path)
	if err != nil {
		return nil, &Error{Problems: []Problem{unreadable(l.name, err)}, cause: err}
	}
	var parsed bool
	if l.yaml, parsed = yamlfile.Parse(l.name, text, l.maxBytes); !parsed {
		return nil, &Error{Problems: problemsOf(l.yaml)}
	}
	l.yaml.Decode(&l.keys)
	l.warnings = l.yaml.Warnings()
	return l.build()
}

func (l *loader) loadDefaults() (*File, error) {
	if l.overrides.Model == "" {
		return nil, &Error{Problems: []Problem{{Key: "--model", Message: "is required when there is no agent.yaml"}}}
	}
	l.yaml, l.sources = yamlfile.New(l.name), []string{l.path}
	yamlfile.SetDefaults(&l.keys)
	return l.build()
}

func (l *loader) build() (*File, error) {
	if l.first != nil {
		l.joinTeam()
	}
	l.base = heddle.Options{
		ID: l.keys.Name, AppVersion: l.overrides.AppVersion, Instruction: l.keys.System,
		Limits: l.keys.Limits.limits(), DisableGuard: !l.keys.Guard.Enabled, StrictArguments: l.keys.Tools.StrictArguments,
	}
	if !fitsID(l.keys.Name) {
		l.yaml.Report("name", "must have at most %d characters, all printable", maxIDLength)
	}
	l.loadEnv()
	l.inherit()
	l.loadModels()
	l.loadListedModels()
	l.loadContext()
	l.loadBudget()
	l.loadSlots()
	l.checkTeam()
	l.loadSession()
	l.loadTenants()
	l.loadRetention()
	l.loadWorkspace()
	l.checkWithinParent()
	l.loadMCP()
	l.loadPlugins()
	l.loadRedact()
	l.loadWebhooks()
	l.loadHandoffs()
	l.loadSubagents()
	l.loadTools()
	l.loadPermissions()
	l.loadSchedule()
	l.loadAuth()
	l.loadToolChoice()
	l.loadResponseFormat()
	if problems := append(problemsOf(l.yaml), l.elsewhere...); len(problems) > 0 {
		return nil, &Error{Problems: problems}
	}
	return l.File, nil
}

func fitsID(name string) bool {
	return utf8.RuneCountInString(name) <= maxIDLength && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func (l *loader) loadEnv() {
	if l.first != nil { // a session has one environment
		l.env = l.first.env
		l.warnOfUnreadEnv()
		return
	}
	if l.overrides.IgnoreDotEnv {
		return
	}
	l.base.Path = l.dir // the agent reads the .env there
	var err error
	if l.env, err = dotenv.Load(filepath.Join(l.dir, ".env")); err != nil {
		l.elsewhere = append(l.elsewhere, unreadable(l.display(".env"), err))
	}
}

func (k limitKeys) limits() heddle.Limits {
	return heddle.Limits{
		Steps: k.MaxSteps, Tokens: k.MaxRunTokens,
		RunTimeout: k.RunTimeout.duration(), ToolTimeout: k.ToolTimeout.duration(), WaitTimeout: k.WaitTimeout.duration(),
		OutageWait: k.OutageWait.duration(), HandOffWait: k.HandOffWait.duration(),
		ParallelCalls: k.MaxParallelCalls, QueuedPrompts: k.MaxQueuedPrompts,
		ResultBytes: k.MaxResultBytes, IdleSessions: k.MaxIdleSessions, Handoffs: k.MaxHandoffs,
	}
}

func (l *loader) loadBudget() {
	compaction, policy := l.keys.Compaction, l.keys.ContextPolicy
	if compaction.KeepRecentRatio+compaction.SummaryRatio >= 1 {
		l.yaml.Report("compaction", "keep_recent_ratio and summary_ratio must add up to less than 1")
	}
	l.base.Budget = window.Budget{
		InputTokens: compaction.InputBudgetTokens,
		// A Budget takes zero to mean the default.
		KeepRecentRatio:    cmp.Or(compaction.KeepRecentRatio, math.SmallestNonzeroFloat64),
		SummaryRatio:       compaction.SummaryRatio,
		SummaryTimeout:     compaction.Timeout.duration(),
		PreserveToolGroups: &policy.PreserveToolGroups,
		PreviewChars:       policy.PreviewChars,
		DisableTrim:        !policy.Trim,
		DisableReadBack:    !policy.Enabled,
		DisableWithholding: !policy.WithholdRefused,
		DeferTools:         policy.DeferredTools,
		ForgetSnapshots:    !policy.KeepSnapshots,
	}
}

// read returns the text of a file that is part of the configuration.
func (l *loader) read(path string) (string, error) {
	l.sources = append(l.sources, path)
	text, err := textfile.Read(path, l.maxBytes)
	if l.texts != nil {
		fmt.Fprintf(l.texts, "%q", text)
	}
	return text, err
}

// display returns a path from the file as the user would type it.
func (l *loader) display(path string) string { return resolve(filepath.Dir(l.name), path) }

// reportFlag adds a problem with an override.
func (l *loader) reportFlag(flag, format string, args ...any) {
	l.elsewhere = append(l.elsewhere, Problem{Key: flag, Message: fmt.Sprintf(format, args...)})
}

func problemsOf(file *yamlfile.File) (problems []Problem) {
	for _, p := range file.Problems() {
		problems = append(problems, Problem(p))
	}
	return problems
}

func unreadable(name string, err error) Problem {
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return Problem{File: name, Line: bad.Line, Message: bad.Problem}
	}
	return Problem{File: name, Message: explain(err)}
}

// explain says why a file cannot be read, without its path.
func explain(err error) string {
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return bad.Error()
	}
	switch failure, ok := errors.AsType[*fs.PathError](err); {
	case errors.Is(err, fs.ErrNotExist):
		return "there is no such file or folder"
	case errors.Is(err, textfile.ErrTooLarge):
		return "the file is over the size limit, which is 4 MiB unless " + maxBytesVariable + " is set"
	case ok:
		return failure.Err.Error()
	default:
		return err.Error()
	}
}

// reportUnreadable blames the file for its encoding, and the key that names it for anything else.
func (l *loader) reportUnreadable(key, name string, err error) {
	if _, inText := errors.AsType[*textfile.Error](err); inText {
		l.elsewhere = append(l.elsewhere, unreadable(name, err))
	} else {
		l.yaml.Report(key, "%s: %s", name, explain(err))
	}
}
