// Package privacy_test searches whole stores for text that must not be in them.
package privacy_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/cluster"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/pgtest"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
)

var quiet = slog.New(slog.DiscardHandler)

// deployment is a store, and the processes that share it.
type deployment struct {
	// start makes an agent that has connections of its own, and closes it with the test.
	start func(heddle.Options) *heddle.Agent
	// read returns the store's files, or its dump.
	read func() []byte
}

// holds reports whether what a deployment's read gave has a text. A dump has bytes in hex.
func holds(stored []byte, text string) bool {
	return bytes.Contains(stored, []byte(text)) || bytes.Contains(stored, hex.AppendEncode(nil, []byte(text)))
}

// onEachStore runs a test on SQLite, and on the nodes of a cluster on PostgreSQL.
func onEachStore(t *testing.T, test func(context.Context, *testing.T, deployment)) {
	for name, deploy := range map[string]func(*testing.T) deployment{"sqlite": onSQLite, "cluster": onCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			ctx, cancel := context.WithTimeout(t.Context(), expect.Patience)
			defer cancel()
			test(ctx, t, d)
		})
	}
}

func onSQLite(t *testing.T) deployment {
	path := filepath.Join(t.TempDir(), "sessions.db")
	return deployment{
		start: func(opts heddle.Options) *heddle.Agent {
			store := expect.Value(sqlite.Open(t.Context(), path, sqlite.Options{}))(t)
			t.Cleanup(func() { _ = store.Close() })
			opts.Store = store
			return newAgent(t, opts)
		},
		read: func() []byte {
			log := expect.Value(os.ReadFile(path + "-wal"))(t) // first, since pages move from there to the file
			return append(log, expect.Value(os.ReadFile(path))(t)...)
		},
	}
}

func onCluster(t *testing.T) deployment {
	server := pgtest.Start(t)
	url := server.Database(t)
	return deployment{
		start: func(opts heddle.Options) *heddle.Agent {
			store := expect.Value(postgres.Open(t.Context(), url, postgres.Options{Logger: quiet}))(t)
			t.Cleanup(func() { _ = store.Close() })
			node := expect.Value(cluster.New(t.Context(), store, cluster.Options{Logger: quiet}))(t)
			opts.Store, opts.Dispatcher = store, node
			agent := newAgent(t, opts)
			t.Cleanup(func() { _ = node.Close(t.Context()) })
			expect.NoError(t, node.Start(agent))
			return agent
		},
		read: func() []byte { return server.Dump(t, url) },
	}
}

func newAgent(t *testing.T, opts heddle.Options) *heddle.Agent {
	opts.Logger = quiet
	agent := expect.Value(heddle.New(opts))(t)
	t.Cleanup(func() { _ = agent.Close(t.Context()) }) // which has ended, so calls are interrupted
	return agent
}
