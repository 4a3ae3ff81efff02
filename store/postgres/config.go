package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/heddle/heddle/internal/storage/pgfault"
)

// The timeouts free the locks of a client that froze in a transaction, whether
// the server waits to hear from it or to send to it. The triggers of
// format2.sql refuse a connection that does not state its format.
const sessionSettings = `
	SET heddle.format = %[2]d;
	SET default_transaction_isolation = 'read committed';
	SET idle_in_transaction_session_timeout = %[1]d;
	SET tcp_user_timeout = %[1]d;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

func configure(url string, ttl time.Duration) (*pgxpool.Config, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, 10)
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 10*time.Second)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "heddle")
	setAfterConnect(conn, fmt.Sprintf(sessionSettings, max(ttl/2, time.Second).Milliseconds(), len(migrations)))
	if wantsWrites(url, conn) {
		followPrimary(conn)
	}
	return config, nil
}

// setAfterConnect has each new connection run the settings, and set its search path.
// PgBouncer refuses a search path in the startup message, or drops it.
func setAfterConnect(config *pgx.ConnConfig, settings string) {
	path, hasPath := config.RuntimeParams["search_path"]
	delete(config.RuntimeParams, "search_path")
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if err := conn.Exec(ctx, settings).Close(); err != nil || !hasPath {
			return err
		}
		return conn.ExecParams(ctx, `SELECT set_config('search_path', $1, false)`, [][]byte{[]byte(path)}, nil, nil, nil).Read().Err
	}
}

// wantsWrites reports whether the user has not asked for a connection that may be read-only.
func wantsWrites(url string, config *pgx.ConnConfig) bool {
	anyServer := config.ValidateConnect == nil && (strings.Contains(url, "target_session_attrs") || os.Getenv("PGTARGETSESSIONATTRS") != "")
	return !anyServer && !strings.Contains(url, "default_transaction_read_only")
}

// followPrimary makes target_session_attrs default to read-write, and closes a
// connection whose server has become read-only, so that the next finds the new primary.
func followPrimary(config *pgx.ConnConfig) {
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	keepOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, failure *pgconn.PgError) bool {
		return keepOpen(conn, failure) && !pgfault.ReadOnly(failure)
	}
}

// strayAt matches a URL with an @ that neither ends its user part nor lies in a
// parameter. Part of its password would be taken for a host or a database, and shown.
var strayAt = regexp.MustCompile(`^\w+://(?:[^@/?#]*@[^?]*|[^@?]*[/#][^@?]*|[^@?]*\?[^=@]*)@`)

// knownForm matches the start of a URL or of keyword=value settings.
var knownForm = regexp.MustCompile(`^(?:postgres(?:ql)?://|\s*\w+\s*=)`)

// parse is pgxpool.ParseConfig with errors that quote no part of a malformed URL.
func parse(url string) (*pgxpool.Config, error) {
	malformed := errors.New("the URL is malformed: write postgres://user:password@host:port/database, with each of @ / ? # % in the password percent-encoded")
	if url == "" {
		return nil, errors.New("the URL is empty")
	}
	if strayAt.MatchString(url) || !knownForm.MatchString(url) {
		return nil, malformed
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, nil
	}
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = ""
		if _, reason, _ := strings.Cut(failure.Error(), ": "); !strings.HasPrefix(reason, "failed to parse as") {
			return nil, errors.New("the URL has a bad setting: " + reason)
		}
	}
	return nil, malformed
}
