package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/creachadair/jrpc2"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
)

// maxAuthBytes limits the line of a caller that has shown no token yet.
const maxAuthBytes = 8 << 10

// lineChannel frames JSON-RPC on a connection, and holds it to the server's limits.
type lineChannel struct {
	serving context.Context
	conn    net.Conn
	in      *bufio.Reader
	opts    *Options
	// lost is called when the caller has gone or stalled.
	lost func()
	// reading ends when no further line can come.
	reading     context.Context
	stopReading context.CancelFunc
	// refused is told of each error that the caller is sent. The method is empty for a line that is no call.
	refused func(method string, p api.Problem)

	// mu orders writes, and guards the rest.
	mu sync.Mutex
	// owed counts the messages that have had no reply yet, and replied reports a change in it.
	owed      int
	replied   sync.Cond
	broken    bool
	heartbeat *time.Timer
}

func newLineChannel(serving context.Context, conn net.Conn, opts *Options, lost func()) *lineChannel {
	c := &lineChannel{serving: serving, conn: conn, in: bufio.NewReader(conn), opts: opts, lost: lost}
	c.reading, c.stopReading = context.WithCancel(serving)
	c.replied.L = &c.mu
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heartbeat = time.AfterFunc(opts.Heartbeat, c.beat)
	return c
}

// first reads the line that must come at once, after any empty ones.
func (c *lineChannel) first() ([]byte, error) {
	c.readWithin(time.Now().Add(c.opts.ReadTimeout))
	for next, _ := c.in.Peek(1); len(next) > 0 && (next[0] == '\r' || next[0] == '\n'); next, _ = c.in.Peek(1) {
		_, _ = c.in.Discard(1) // it is buffered
	}
	line, err := c.finish(maxAuthBytes)
	if err != nil && api.ProblemOf(err).Code == api.CodeTooLarge {
		return nil, errNoAuth
	}
	return line, err
}

// Recv returns the next well-formed message, and refuses the others.
func (c *lineChannel) Recv() ([]byte, error) {
	for {
		line, err := c.next()
		if err != nil {
			c.stopReading()
			c.refuseAll(nil, err)
			return nil, io.EOF
		}
		if len(line) > 0 && c.admit(line) {
			return blankInvalid(line), nil
		}
	}
}

// blankInvalid puts {} in place of a batch's members that jrpc2 would call
// malformed JSON, such as 7. They are invalid requests.
func blankInvalid(line []byte) []byte {
	var members []json.RawMessage
	if line[0] != '[' || jsonx.Unmarshal(line, &members) != nil {
		return line
	}
	requests, _ := jrpc2.ParseRequests(line) // the JSON is well-formed
	for i, r := range requests {
		if r.Error != nil && r.Error.Code == jrpc2.ParseError {
			members[i] = json.RawMessage("{}")
		}
	}
	line, _ = jsonx.Marshal(members) // as above
	return line
}

// next waits as long as it takes for a line to start.
func (c *lineChannel) next() ([]byte, error) {
	c.readWithin(time.Time{})
	if _, err := c.in.Peek(1); err != nil {
		return nil, err
	}
	c.readWithin(time.Now().Add(c.opts.ReadTimeout))
	return c.finish(c.opts.MaxRequestBytes)
}

// finish reads to the end of the line, by the deadline that is set.
func (c *lineChannel) finish(limit int64) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = c.in.ReadSlice('\n')
		if line = append(line, piece...); int64(len(bytes.TrimSuffix(line, []byte("\n")))) > limit {
			return nil, tooLarge(limit)
		}
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && c.serving.Err() == nil:
		return nil, tooSlow(c.opts.ReadTimeout)
	case err != nil && (!errors.Is(err, io.EOF) || len(line) == 0):
		return nil, err
	}
	return bytes.TrimSpace(line), nil
}

func (c *lineChannel) readWithin(deadline time.Time) {
	_ = c.conn.SetReadDeadline(deadline) // on a closed connection the read fails too
	if c.serving.Err() != nil {
		c.interrupt()
	}
}

// interrupt ends the reading.
func (c *lineChannel) interrupt() { _ = c.conn.SetReadDeadline(time.Unix(1, 0)) }

// admit answers a line that is not a request, and notes whether one that is will get a reply.
func (c *lineChannel) admit(line []byte) bool {
	if err := refuseBadJSON(line, 1); err != nil {
		c.refuse(nil, failureOf(api.ProblemOf(err)))
		return false
	}
	requests, _ := jrpc2.ParseRequests(line) // the JSON is well-formed
	if len(requests) == 0 || !requests[0].Batch && (requests[0].Error != nil || requests[0].Method == "") {
		var id json.RawMessage
		if len(requests) > 0 {
			id = json.RawMessage(requests[0].ID)
		}
		failure := failureOf(api.ProblemOf(errNotRequest))
		failure.Code = int(jrpc2.InvalidRequest)
		c.refuse(id, failure)
		return false
	}
	if slices.ContainsFunc(requests, func(r *jrpc2.ParsedRequest) bool { return r.ID != "" || r.Error != nil }) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.owed++; c.owed == 1 {
			c.heartbeat.Reset(c.opts.Heartbeat)
		}
	}
	return true
}

var errNotRequest = api.Errorf(heddle.CodeInvalid, `a request is an object of "jsonrpc": "2.0", "id", "method" and "params"`)

func (c *lineChannel) refuse(id json.RawMessage, failure *api.Failure) {
	c.refused("", failure.Data)
	if len(id) == 0 {
		id = json.RawMessage("null")
	}
	_ = c.send(api.Message[api.None]{Version: api.Version, ID: id, Error: failure}) // a failure calls lost
}

// refuseAll deals with the error that ends the reading. A caller that has only
// stopped sending, as nc does, still gets the replies that it is owed.
func (c *lineChannel) refuseAll(id json.RawMessage, err error) {
	_, refused := errors.AsType[*heddle.Error](err)
	switch {
	case refused:
		c.refuse(id, failureOf(api.ProblemOf(err)))
	case !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded):
		c.lost()
		return
	}
	c.mu.Lock()
	for c.owed > 0 && !c.broken {
		c.replied.Wait()
	}
	c.mu.Unlock()
	// Closing with input unread would reset the connection, and lose the refusal.
	if half, can := c.conn.(interface{ CloseWrite() error }); refused && can && half.CloseWrite() == nil {
		c.readWithin(time.Now().Add(c.opts.ReadTimeout))
		_, _ = io.Copy(io.Discard, c.in)
	}
}

// Send writes a reply.
func (c *lineChannel) Send(reply []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owed = max(c.owed-1, 0)
	c.replied.Broadcast()
	return c.write(reply)
}

// send writes a message that jrpc2 does not know of.
func (c *lineChannel) send(message any) error {
	line, err := jsonx.Marshal(message)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.write(line)
}

func (c *lineChannel) beat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owed > 0 {
		_ = c.write([]byte(`{"jsonrpc":"2.0","method":"` + api.MethodHeartbeat + `"}`)) // a failure calls lost
	}
}

// write needs c.mu.
func (c *lineChannel) write(line []byte) error {
	if err := writePaced(c.conn, c.conn.SetWriteDeadline, c.opts.WriteTimeout, append(line, '\n')); err != nil {
		_ = c.conn.Close()
		c.broken = true
		c.replied.Broadcast()
		c.lost()
		return err
	}
	c.heartbeat.Reset(c.opts.Heartbeat)
	return nil
}

// Close may be called twice.
func (c *lineChannel) Close() error {
	c.stopReading()
	err := c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken = true
	c.replied.Broadcast()
	c.heartbeat.Stop()
	return err
}
