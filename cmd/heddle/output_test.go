package main

import (
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

func TestAnEmptyLastCellLeavesATableAligned(t *testing.T) {
	rows := table{{"ID", "AT", "TITLE"}, {"a", "12:00", ""}, {"b", "12:01", "Hello"}}
	expect.Equal(t, rows.String(), "ID  AT     TITLE\na   12:00\nb   12:01  Hello\n")
}
