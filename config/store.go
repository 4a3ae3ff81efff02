package config

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddle/heddle/internal/hostpath"
	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/postgres"
	"github.com/heddle/heddle/store/sqlite"
)

// storesFolder, under [Home], holds the stores that have no path of their own.
const storesFolder = "stores"

func (l *loader) loadSession() {
	session := &l.keys.Session
	if l.yaml.Failed("session") {
		return
	}
	if session.Path != "" && session.Backend != "sqlite" {
		l.yaml.Report("session.path", "applies only to the backend sqlite")
	}
	if session.URLEnv != "" && session.Backend != "postgres" {
		l.yaml.Report("session.url_env", "applies only to the backend postgres")
	}
	if session.URLEnv == "" && session.Backend == "postgres" {
		l.yaml.Report("session.url_env", "is required with the backend postgres: name the variable that holds the URL")
	}
	if session.Path != "" {
		session.Path = resolve(l.dir, session.Path)
		if info, err := os.Stat(session.Path); err == nil && info.IsDir() {
			l.yaml.Report("session.path", "%s is a folder: name a file, such as sessions.db", session.Path)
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
func (f *File) Backend() string { return f.keys.Session.Backend }

// StoreLocation says where sessions are kept: a file's path, a database's URL
// without its password and parameters, or "memory".
func (f *File) StoreLocation() string {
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

func (f *File) openStore(ctx context.Context, logger *slog.Logger) (_ journal.Store, closeStore func() error, _ error) {
	switch session := f.keys.Session; session.Backend {
	case "sqlite":
		store, err := sqlite.Open(ctx, session.Path)
		if err != nil {
			return nil, nil, err
		}
		return store, store.Close, nil
	case "postgres":
		url := f.getenv(session.URLEnv)
		if url == "" {
			return nil, nil, &Error{Problems: []Problem{{File: f.path, Key: "session.url_env", Message: "no database URL: set " + session.URLEnv}}}
		}
		store, err := postgres.Open(ctx, url, postgres.Options{Logger: logger})
		if err != nil {
			return nil, nil, err
		}
		return store, store.Close, nil
	default:
		return journal.NewMemory(), func() error { return nil }, nil
	}
}

// hidden lists what no tool may see: this store, and those of other agents.
func (f *File) hidden() (paths []string) {
	if home, err := Home(); err == nil {
		paths = append(paths, filepath.Join(home, storesFolder))
	}
	if path := f.keys.Session.Path; path != "" {
		paths = append(paths, path)
	}
	return paths
}
