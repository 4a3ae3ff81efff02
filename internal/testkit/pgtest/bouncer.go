package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
)

const bouncerSettings = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
logfile = log
default_pool_size = 50
%s
`

// Bouncer puts PgBouncer in front of a database until the test ends, and returns the
// URL that goes through it. Each setting is a line such as "pool_mode = session".
func Bouncer(t testing.TB, database string, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			testenv.Missing(t, "pgbouncer is neither on PATH nor in /usr/sbin")
		}
	}
	address, port := expect.Value(url.Parse(database))(t), freePort(t)
	password, _ := address.User.Password()
	folder := expect.Value(os.MkdirTemp("", "pgbouncer"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(folder) }) // it is temporary anyway
	ini, users := filepath.Join(folder, "pgbouncer.ini"), filepath.Join(folder, "users")
	expect.NoError(t, os.WriteFile(ini, fmt.Appendf(nil, bouncerSettings, address.Port(), port, strings.Join(settings, "\n")), 0o600))
	expect.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", address.User.Username(), password), 0o600))

	cmd := exec.Command(program, ini)
	cmd.Dir, cmd.SysProcAttr = folder, expect.Value(unprivileged(folder, ini, users))(t)
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	})
	expect.Eventually(t, "PgBouncer to start", func() bool {
		log, _ := os.ReadFile(filepath.Join(folder, "log"))
		if strings.Contains(string(log), "FATAL") {
			t.Fatalf("PgBouncer did not start:\n%s", log)
		}
		return strings.Contains(string(log), "process up")
	})
	address.Host = fmt.Sprint("127.0.0.1:", port)
	return address.String()
}

func freePort(t testing.TB) int {
	t.Helper()
	listener := expect.Value(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
