package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/journal"
)

// readsAnyAgent annotates a command that changes nothing, and so needs no file for the agent whose sessions it reads.
const readsAnyAgent = "any agent"

// agentFlag lets a command read the sessions of the other agents in the store.
func (a *app) agentFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.readAgent, "agent", "", "read the sessions of the sub-agent, or of another agent in the store, with this `NAME`")
	if cmd.Annotations == nil {
		cmd.Annotations = annotate()
	}
	cmd.Annotations[readsAnyAgent] = "yes"
}

// withStored calls use with an agent that runs nothing. For a command that reads any agent, that
// is the one that --agent names, or else the sub-agent that has the session, if the file's own does not.
func (a *app) withStored(cmd *cobra.Command, session string, use func(context.Context, *host) error) error {
	return a.withAgent(cmd.Context(), readOnly, func(ctx context.Context, own *host) (err error) {
		id := own.file.Name()
		if a.readAgent != "" {
			id, err = findAgent(ctx, own.file, own.Store, a.readAgent)
		} else if session != "" && cmd.Annotations[readsAnyAgent] != "" {
			id = ownerOf(ctx, own, session)
		}
		if err != nil {
			return err
		}
		if a.readAgent = ""; id == own.file.Name() {
			return use(ctx, own)
		}
		a.readAgent = id
		reader, err := newReader(id, own.Store)
		if err != nil {
			return err
		}
		defer reader.Close(ctx)
		return use(ctx, &host{&config.Runtime{Agent: reader, Store: own.Store}, own.file})
	})
}

// newReader returns an agent that is good for looking at stored sessions.
func newReader(id string, store journal.Store) (*heddle.Agent, error) {
	return heddle.New(heddle.Options{ID: id, Store: store, Dispatcher: noWork{}, Logger: slog.New(slog.DiscardHandler)})
}

// findAgent returns the id of the agent that a name means: a sub-agent, with or without
// its parent's name before it, or any agent that has sessions in the store.
func findAgent(ctx context.Context, file *config.File, store journal.Store, name string) (string, error) {
	known := append(file.SubagentIDs(), file.Name())
	candidates := []string{file.Name() + "/" + name, name}
	for _, id := range candidates {
		if slices.Contains(known, id) {
			return id, nil
		}
	}
	for _, id := range candidates {
		for _, archived := range []bool{false, true} {
			if heads, _, err := store.List(ctx, journal.Query{Agent: id, Archived: archived, Limit: 1}); err != nil || len(heads) > 0 {
				return id, err
			}
		}
	}
	return "", usagef("--agent takes an agent's name, but %q has no sessions in the store, and is none of the file's agents: %q", name, known)
}

// ownerOf returns the id of the first agent of the file that has the session, or else that of the file's own.
func ownerOf(ctx context.Context, own *host, session string) string {
	for _, id := range append([]string{own.file.Name()}, own.file.SubagentIDs()...) {
		if _, err := own.Store.Head(ctx, journal.ID{Agent: id, Session: session}); !errors.Is(err, journal.ErrNotFound) {
			return id // whose first use of the store reports any other failure
		}
	}
	return own.file.Name()
}
