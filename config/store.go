package config

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
	"github.com/heddle/heddle/toolkit/memory"
	postgresindex "github.com/heddle/heddle/toolkit/memory/postgres"
	sqliteindex "github.com/heddle/heddle/toolkit/memory/sqlite"
)

// storesFolder, under [Home], holds the stores that have no path of their own.
const storesFolder = "stores"

func (l *loader) loadSession() {
	session := &l.keys.Session
	if l.root() != l.File || l.yaml.Failed("session") {
		return
	}
	if session.Path != "" && session.Backend != "sqlite" {
		l.yaml.Report("session.path", "applies only to the backend sqlite")
	}
	for _, key := range []string{"session.url_env", "session.lease_seconds"} {
		if l.yaml.Has(key) && session.Backend != "postgres" {
			l.yaml.Report(key, "applies only to the backend postgres")
		}
	}
	if session.URLEnv == "" && session.Backend == "postgres" {
		l.yaml.Report("session.url_env", "is required with the backend postgres: name the variable that holds the URL")
	}
	if session.Path != "" {
		session.Path = resolve(l.dir, session.Path)
		if info, err := os.Stat(session.Path); err == nil && info.IsDir() {
			l.yaml.Report("session.path", "%s is a folder: name a file, such as sessions.db", session.Path)
			session.Path = ""
		}
	} else if session.Backend == "sqlite" {
		var err error
		if session.Path, err = defaultStorePath(l.path); err != nil {
			l.yaml.Report("session.path", "%v", err)
		}
	}
}

// defaultStorePath is the same for a file whichever links lead to its folder.
func defaultStorePath(file string) (string, error) {
	home, err := Home()
	if err != nil {
		return "", err
	}
	dir, err := hostpath.Resolve(filepath.Dir(file))
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(filepath.Join(dir, filepath.Base(file))))
	return filepath.Join(home, storesFolder, fmt.Sprintf("%x", digest[:12]), "sessions.db"), nil
}

// Backend returns "sqlite", "postgres" or "none".
func (f *File) Backend() string { return f.members()[0].keys.Session.Backend }

// StoreLocation says where sessions are kept: a file's path, a database's URL
// without its password and parameters, or "memory".
func (f *File) StoreLocation() string {
	f = f.members()[0]
	switch session := f.keys.Session; session.Backend {
	case "sqlite":
		return session.Path
	case "postgres":
		url := f.getenv(session.URLEnv)
		parsed, err := pgconn.ParseConfig(url)
		if url == "" || err != nil {
			return "$" + session.URLEnv
		}
		return "postgres://" + net.JoinHostPort(parsed.Host, strconv.Itoa(int(parsed.Port))) + "/" + parsed.Database
	default:
		return "memory"
	}
}

// storage is where a group's agents and their sub-agents keep things.
type storage struct {
	// mu is held while a reload adds to the storage, or to the parts of one of its agents.
	mu sync.Mutex
	// holders counts those who have yet to release it.
	holders int

	store journal.Store
	// index is nil if none of them has a memory.
	index   memory.Index
	closers []func() error
}

func (f *File) openStorage(ctx context.Context, backend string, logger *slog.Logger) (*storage, error) {
	s := &storage{holders: 1}
	err := f.members()[0].openStore(ctx, s, backend, logger)
	if err == nil && f.usesMemory() {
		err = f.openIndex(ctx, s)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

func (f *File) usesMemory() bool {
	return slices.ContainsFunc(f.relatives(), func(member *File) bool { return member.keys.Memory.Enabled })
}

func (f *File) openStore(ctx context.Context, s *storage, backend string, logger *slog.Logger) error {
	switch session := f.keys.Session; backend {
	case "sqlite":
		store, err := sqlite.Open(ctx, session.Path, sqlite.Options{})
		if err != nil {
			return err
		}
		s.store, s.closers = store, append(s.closers, store.Close)
	case "postgres":
		url := f.getenv(session.URLEnv)
		if url == "" {
			return &Error{Problems: []Problem{{File: f.path, Key: "session.url_env", Message: "no database URL: set " + session.URLEnv}}}
		}
		store, err := postgres.Open(ctx, url, postgres.Options{LeaseTTL: session.Lease.duration(), Logger: logger})
		if err != nil {
			return err
		}
		s.store, s.closers = store, append(s.closers, store.Close)
	default:
		s.store = journal.NewMemory()
	}
	return nil
}

func (f *File) openIndex(ctx context.Context, s *storage) (err error) {
	var index *sqliteindex.Index
	switch store := s.store.(type) {
	case *postgres.Store:
		s.index, err = postgresindex.Open(ctx, store.Pool())
		return err
	case *sqlite.Store:
		index, err = sqliteindex.Open(ctx, indexPath(f.StoreLocation()))
	default:
		index, err = sqliteindex.OpenInMemory(ctx)
	}
	if err == nil {
		s.index, s.closers = index, append(s.closers, index.Close)
	}
	return err
}

// indexPath returns "sessions.memory.db" for "sessions.db".
func indexPath(store string) string { return strings.TrimSuffix(store, ".db") + ".memory.db" }

func (s *storage) hold() *storage {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders++
	return s
}

// release closes the storage if nobody else holds it.
func (s *storage) release() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders--; s.holders > 0 {
		return nil
	}
	for _, closeOne := range slices.Backward(s.closers) {
		err = errors.Join(err, closeOne())
	}
	return err
}

// hidden lists what no tool may see: this store, and those of other agents.
func (f *File) hidden() (paths []string) {
	if home, err := Home(); err == nil {
		paths = append(paths, filepath.Join(home, storesFolder))
	}
	for _, member := range f.root().members() {
		if path := member.keys.Session.Path; path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path, indexPath(path))
		}
		if tenants := member.keys.Tenants; tenants != nil && tenants.Path != "" {
			paths = append(paths, tenants.Path)
		}
	}
	return paths
}
