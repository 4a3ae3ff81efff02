package postgres

import _ "embed"

var (
	//go:embed format1.sql
	format1 string
	//go:embed format2.sql
	format2 string
	//go:embed functions.sql
	functions string
)

// migrations[n] turns format n into format n+1. The tables of a released one are
// never changed. Functions hold no data, so the last migration replaces them all.
var migrations = []string{format1, format2 + functions}
