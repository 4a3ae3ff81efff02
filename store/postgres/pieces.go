package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/heddle/heddle/journal"
	"github.com/heddle/heddle/store/internal/column"
)

// pieceSize is the most of a record that is sent as an argument, since pgx copies those up to four times.
const pieceSize = 1 << 20

func isLarge(record journal.Record) bool { return len(record.Data) > pieceSize }

// stage returns records as heddle_add_records takes them: their data, the hashes of
// their keys, and for each hash its record's place, from 1. The data of a large record
// is nil, and is streamed to heddle_pieces. If there is one, conn must be in a transaction.
func stage(ctx context.Context, conn *pgx.Conn, records []journal.Record) (data, hashes [][]byte, places []int64, err error) {
	data = make([][]byte, len(records))
	var pieces [][]any
	for i, record := range records {
		if isLarge(record) {
			for piece := range slices.Chunk(record.Data, pieceSize) {
				pieces = append(pieces, []any{i + 1, len(pieces), piece})
			}
		} else {
			data[i] = column.Bytes(record.Data)
		}
		for _, key := range record.Keys {
			hashes, places = append(hashes, hash(key)), append(places, int64(i+1))
		}
	}
	if len(pieces) > 0 {
		_, err = conn.CopyFrom(ctx, pgx.Identifier{"heddle_pieces"}, []string{"place", "n", "data"}, pgx.CopyFromRows(pieces))
	}
	return data, hashes, places, err
}
