package wire

import (
	"bytes"
	"io"
	"slices"
)

// smallBody is the size up to which a body is joined before it is sent. net/http
// then writes it together with the headers, which it does only for its own readers.
const smallBody = 4 << 10

// body is an encoded request, in pieces that it shares with the session's memo.
type body struct {
	head         *head
	stable, rest [][]byte
	size         int
	digest       string
}

func (b *body) bytes() []byte {
	return bytes.Join(slices.Concat([][]byte{b.head.data}, b.stable, b.rest), nil)
}

func (b *body) open() (io.ReadCloser, error) {
	if b.size <= smallBody {
		return io.NopCloser(bytes.NewReader(b.bytes())), nil
	}
	return &bodyReader{piece: b.head.data, next: b.stable, last: b.rest}, nil
}

type bodyReader struct {
	piece      []byte
	next, last [][]byte
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		switch {
		case len(r.piece) > 0:
			copied := copy(p[n:], r.piece)
			r.piece, n = r.piece[copied:], n+copied
		case len(r.next) > 0:
			r.piece, r.next = r.next[0], r.next[1:]
		case len(r.last) > 0:
			r.next, r.last = r.last, nil
		default:
			return n, io.EOF
		}
	}
	return n, nil
}

func (*bodyReader) Close() error { return nil }
