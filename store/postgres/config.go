package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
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
	settings := fmt.Sprintf(sessionSettings, max(ttl/2, time.Second).Milliseconds(), len(migrations))
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, settings)
		return err
	}
	return config, nil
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
