package wire

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	// writeSize is how much of a body goes to the kernel at once.
	writeSize = 256 << 10
)

var writeBuffers = sync.Pool{New: func() any { return new([writeSize]byte) }}

// Dial connects as the default client does.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bulkConn{conn}, nil
}

// bulkConn sends a body without TLS in large writes from a pooled buffer. Left
// to itself, net/http allocates 32 KB for each request and writes that at a time.
type bulkConn struct{ net.Conn }

func (c bulkConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := writeBuffers.Get().(*[writeSize]byte)
	defer writeBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
