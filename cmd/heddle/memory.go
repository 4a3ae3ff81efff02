package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cmd/heddle/internal/terminal"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/toolkit/memory"
)

func (a *app) memoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "memory", Short: "Look at and remove what the agent remembers"}
	cmd.PersistentFlags().Var(a.meta, "meta", "whose memory, as `KEY=VALUE`, if it is kept for each value of a meta key")
	cmd.AddCommand(
		a.findMemoriesCommand(&cobra.Command{Use: "list", Short: "List the memories, the latest first", Args: noArgs}),
		a.findMemoriesCommand(&cobra.Command{Use: "search TEXT", Short: "Find memories, the best match first", Args: needs("a text to look for", 1, math.MaxInt)}),
		a.forgetCommand(),
	)
	return cmd
}

func (a *app) withMemory(ctx context.Context, use func(memory.Index, memory.Space) error) error {
	return a.withAgent(ctx, readOnly, func(_ context.Context, host *host) error {
		if host.Memory == nil {
			return configFailure(errors.New(`this agent has no memory: add "memory: {enabled: true}" to its agent.yaml`))
		}
		key := host.Memory.MetaKey
		if key != "" && a.meta[key] == "" {
			return usagef("memory is kept for each %s: add --meta %[1]s=VALUE", key)
		}
		if key == "" && len(a.meta) > 0 && (!host.Memory.PerTenant || a.meta["tenant"] == "") {
			return usagef("--meta does not apply: all of this agent's sessions share one memory")
		}
		space, err := host.Memory.Space(host.Agent.ID(), a.meta)
		if err != nil {
			return err
		}
		return use(host.Memory.Index, space)
	})
}

func (a *app) findMemoriesCommand(cmd *cobra.Command) *cobra.Command {
	var limit uint16
	cmd.Flags().Uint16Var(&limit, "limit", 0, "show `N` at most (default all, or 10 for a search)")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		query := memory.Query{Text: strings.Join(words, " "), Limit: int(limit)}
		if len(words) > 0 && strings.TrimSpace(query.Text) == "" {
			return usagef("the text to look for is empty")
		}
		return a.withMemory(cmd.Context(), func(index memory.Index, space memory.Space) error {
			items, err := index.Find(cmd.Context(), space, query)
			if err != nil {
				return err
			}
			if len(items) == 0 && !a.json {
				fmt.Fprintln(a.stderr, "No memories.")
				return nil
			}
			rows := table{{"ID", "UPDATED", "TEXT"}}
			for _, item := range items {
				rows.add(item.ID, localTime(item.UpdatedAt), terminal.Line(item.Text, 200))
			}
			return a.print(api.Page[memory.Item]{Items: append([]memory.Item{}, items...)}, rows.String())
		})
	}
	return cmd
}

func (a *app) forgetCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "forget [ID...]", Short: "Remove memories for good",
		RunE: func(cmd *cobra.Command, ids []string) error {
			if all == (len(ids) > 0) {
				return usagef("forget needs either the ids of memories or --all")
			}
			return a.withMemory(cmd.Context(), func(index memory.Index, space memory.Space) (err error) {
				if all {
					ids, err = forgetAll(cmd.Context(), index, space)
				} else {
					err = forget(cmd.Context(), index, space, ids)
				}
				if err != nil {
					return err
				}
				return a.print(map[string][]string{"forgotten": ids}, fmt.Sprintf("forgot %d\n", len(ids)))
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "erase the whole namespace")
	return cmd
}

// forget removes nothing unless every id is known.
func forget(ctx context.Context, index memory.Index, space memory.Space, ids []string) error {
	for _, id := range ids {
		found, err := index.Find(ctx, space, memory.Query{ID: id, Limit: 1})
		if err != nil {
			return err
		}
		if len(found) == 0 || found[0].ID != id {
			return api.Errorf(heddle.CodeNotFound, "there is no memory %q; nothing was forgotten", id)
		}
	}
	for _, id := range ids {
		if err := index.Forget(ctx, space, id); err != nil && !errors.Is(err, memory.ErrNotFound) {
			return err
		}
	}
	return nil
}

func forgetAll(ctx context.Context, index memory.Index, space memory.Space) ([]string, error) {
	items, err := index.Find(ctx, space, memory.Query{})
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids, index.Erase(ctx, space)
}
