package sqlite

import (
	"bytes"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

func TestRecordInPieces(t *testing.T) {
	id, data := named("s"), append(make([]byte, 2*pieceSize), "the secret end"...)
	create := func(t *testing.T, path string) *Store {
		s := open(t, path)
		expect.NoError(t, s.Create(t.Context(), journal.Head{ID: id}, []journal.Record{{Seq: 1, Data: data}}))
		return s
	}
	t.Run("is damaged if one is missing", func(t *testing.T) {
		s := create(t, tempPath(t))
		execute(t, s, `DELETE FROM pieces WHERE start = 1 << 20`)
		_, err := s.Read(t.Context(), id, 0, 1)
		wantError(t, err, "fails its checksum")
	})
	t.Run("is erased with its session", func(t *testing.T) {
		path := tempPath(t)
		s := create(t, path)
		expect.Equal(t, bytes.Contains(files(t, path), []byte("secret")), true, "before")
		expect.NoError(t, s.Delete(t.Context(), id, false))
		expect.Equal(t, bytes.Contains(files(t, path), []byte("secret")), false, "after")
	})
	t.Run("may be whole, as 1.0 wrote it", func(t *testing.T) {
		s := create(t, tempPath(t))
		execute(t, s, `DELETE FROM pieces`)
		expect.NoError(t, s.write(t.Context(), func(c *conn) error { return c.exec(`UPDATE records SET data = ?`, data) }))
		expect.Equal(t, bytes.Equal(expect.Value(s.Read(t.Context(), id, 0, 1))(t)[0].Data, data), true)
	})
}
