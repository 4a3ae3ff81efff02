package postgres

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

// relay stands between a store and its server, and can lose a reply.
type relay struct {
	url string
	// trap, once set, cuts the next connection whose reply holds these bytes.
	trap atomic.Pointer[trap]
	// down refuses new connections.
	down atomic.Bool
}

type trap struct {
	reply  string
	sprung func()
}

func newRelay(t *testing.T, database string) *relay {
	address, err := url.Parse(database)
	expect.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	server := address.Host
	address.Host = listener.Addr().String()
	r := &relay{url: address.String()}
	var all sync.WaitGroup
	all.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			all.Go(func() { r.serve(client, server) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		all.Wait()
	})
	return r
}

func (r *relay) serve(client net.Conn, address string) {
	defer client.Close()
	if r.down.Load() {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if t := r.trap.Load(); t != nil && bytes.Contains(buffer[:n], []byte(t.reply)) && r.trap.CompareAndSwap(t, nil) {
			t.sprung()
			return
		}
		if _, lost := client.Write(buffer[:n]); err != nil || lost != nil {
			return
		}
	}
}
