package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/server"
)

const tokenVariable = "HEDDLE_TOKEN"

// serveFlags are the flags of any command that serves an agent.
type serveFlags struct {
	http, rpc    string
	drainTimeout time.Duration
	options      server.Options
}

func (f *serveFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&f.http, "http", "127.0.0.1:5314", "serve HTTP on `ADDR`, or \"off\"; port 0 picks a free one")
	flags.StringVar(&f.rpc, "rpc", "", "serve JSON-RPC on `ADDR`, usually 127.0.0.1:15314")
	flags.StringSliceVar(&o.Hosts, "allow-host", nil, "accept requests for the host `NAME`, beside localhost (repeatable)")
	flags.StringSliceVar(&o.CORSOrigins, "cors", nil, "accept requests from the pages of `ORIGIN` (repeatable)")
	flags.Int64Var(&o.MaxRequestBytes, "max-request-bytes", 32<<20, "refuse a body or an RPC line of more than `N` bytes")
	flags.DurationVar(&o.ReadTimeout, "read-timeout", 30*time.Second, "the `TIME` that sending a request may take")
	flags.DurationVar(&o.WriteTimeout, "write-timeout", 30*time.Second, "drop a reader that stalls for this `TIME`")
	flags.DurationVar(&o.Heartbeat, "heartbeat", 10*time.Second, "the `TIME` between heartbeats on a quiet stream")
	flags.DurationVar(&f.drainTimeout, "drain-timeout", 20*time.Second, "the `TIME` that steps in flight get to finish at shutdown")
}

// endpoints are the open ports, either of which may be nil, and how to serve on them.
type endpoints struct {
	http, rpc      net.Listener
	options        server.Options
	generatedToken bool
	drainTimeout   time.Duration
	console        consoleStart
}

// listen checks the flags and opens the ports. Call it before an agent is
// opened: it takes the token out of the environment, where tools would find it.
func (f serveFlags) listen() (_ *endpoints, err error) {
	e := &endpoints{options: f.options, drainTimeout: f.drainTimeout}
	o := &e.options
	if o.Token = strings.TrimSpace(os.Getenv(tokenVariable)); o.Token == "" {
		o.Token, e.generatedToken = rand.Text(), true
	}
	if err := os.Unsetenv(tokenVariable); err != nil {
		return nil, err
	}
	if host, _, _ := net.SplitHostPort(f.http); host != "" {
		o.Hosts = append(o.Hosts, host)
	}
	o.Replayers = replayers()
	if o.MaxRequestBytes <= 0 || min(o.ReadTimeout, o.WriteTimeout, o.Heartbeat) <= 0 || f.drainTimeout < 0 {
		return nil, usagef("limits and times must be above zero")
	}
	if err := o.Check(); err != nil {
		return nil, usagef("%w", err)
	}
	if e.http, err = listenOn("--http", f.http); err != nil {
		return nil, err
	}
	if e.rpc, err = listenOn("--rpc", f.rpc); err != nil {
		e.close()
		return nil, err
	}
	if e.http == nil && e.rpc == nil {
		return nil, usagef("with --http off, there must be an --rpc address")
	}
	return e, nil
}

// listenOn takes a port alone to mean that port on loopback.
func listenOn(flag, given string) (net.Listener, error) {
	if given == "" || given == "off" {
		return nil, nil
	}
	address := given
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, usagef("%s takes HOST:PORT or PORT, not %q", flag, given)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; %s sets another address", err, flag)
	}
	return listener, nil
}

func (e *endpoints) close() {
	for _, listener := range []net.Listener{e.http, e.rpc} {
		if listener != nil {
			_ = listener.Close() // serving has usually closed it
		}
	}
}

// serve serves the agents until ctx ends. It then calls drain, which must close
// them, while readers still get the last events.
func (a *app) serve(ctx context.Context, e *endpoints, agents []*heddle.Agent, drain func(context.Context) error) error {
	s, err := server.NewGroup(agents, e.options)
	if err != nil {
		return configFailure(err)
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	servers, serving := errgroup.WithContext(serving)
	if e.http != nil {
		servers.Go(func() error { return s.Serve(serving, e.http) })
	}
	if e.rpc != nil {
		servers.Go(func() error { return s.ServeRPC(serving, e.rpc) })
	}
	a.announce(e, agents)
	select {
	case <-ctx.Done():
	case <-serving.Done():
	}

	patience, release := untilSignal(context.WithoutCancel(ctx))
	defer release()
	patience, cancel := context.WithTimeout(patience, e.drainTimeout)
	defer cancel()
	const stopping = "Stopping once the steps in flight have finished. Another signal stops at once."
	if !a.loggedAsJSON(slog.LevelInfo, stopping) {
		fmt.Fprintln(a.stderr, stopping)
	}
	if err := drain(patience); err != nil && patience.Err() != nil {
		a.warnf("some steps were cut short; their runs go on at the next start")
	} else if err != nil {
		a.warnf("%v", err)
	}
	stop()
	return servers.Wait()
}

// announcement is what a server prints once it is ready.
type announcement struct {
	HTTP string `json:"http,omitzero"`
	RPC  string `json:"rpc,omitzero"`
	// Token is shown only if it was generated.
	Token string `json:"token,omitzero"`
	// Console is a link that signs in, if the token is shown.
	Console string `json:"console,omitzero"`
	// Agents has their ids, if there are several.
	Agents []string `json:"agents,omitempty"`
}

func (a *app) announce(e *endpoints, agents []*heddle.Agent) {
	shown := announcement{HTTP: a.addressOf("http", e.http), RPC: a.addressOf("tcp", e.rpc)}
	if e.generatedToken {
		shown.Token = e.options.Token
	}
	shown.Console = e.console.link(shown)
	if len(agents) > 1 {
		for _, agent := range agents {
			shown.Agents = append(shown.Agents, agent.ID())
		}
	}
	var text strings.Builder
	for _, line := range [][2]string{
		{"HTTP:", shown.HTTP}, {"JSON-RPC:", shown.RPC}, {"Agents:", strings.Join(shown.Agents, ", ")}, {"Token:", shown.Token}, {"Console:", shown.Console},
	} {
		if line[1] != "" {
			fmt.Fprintf(&text, "%-9s %s\n", line[0], line[1])
		}
	}
	_ = a.print(shown, text.String()) // a server can do without its stdout
	e.console.open(shown.Console)
}

// addressOf returns the URL by which this machine reaches a listener, and warns if others can too.
func (a *app) addressOf(scheme string, listener net.Listener) string {
	if listener == nil {
		return ""
	}
	address := *listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() {
		a.warnf("%s is open to the network, and not encrypted: put a TLS proxy in front of it", &address)
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return scheme + "://" + address.String()
}
