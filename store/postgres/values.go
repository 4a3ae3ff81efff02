package postgres

import (
	"crypto/sha256"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
)

// quote makes any string fit a text column, which takes neither NUL nor invalid UTF-8.
func quote[S ~string](value S) string {
	text := string(value)
	if utf8.ValidString(text) && !strings.ContainsRune(text, 0) && !strings.HasPrefix(text, `"`) {
		return text
	}
	return strconv.Quote(text)
}

// unquoted scans a column that [quote] wrote.
type unquoted struct{ target *string }

func (u unquoted) ScanText(text pgtype.Text) (err error) {
	*u.target = text.String
	if strings.HasPrefix(text.String, `"`) {
		*u.target, err = strconv.Unquote(text.String)
	}
	return err
}

// nullTime returns a time for a column that is NULL for the zero time.
func nullTime(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}

func hash(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}
