package catalog

import (
	"embed"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:generate python3 -B generate/generate.py

// files holds a table for each provider. A model has a line for each of its prices.
//
//go:embed table/*.csv
var files embed.FS

// The columns of a table.
const (
	columnName = iota
	columnWindow
	columnMaxOutput
	columnRetires
	columnSuccessor
	columnFrom
	columnDayStart
	columnDayEnd
	columnAbove
	columnInput
	columnOutput
	columnCacheRead
	columnCacheWrite
)

// A listing is one model in a provider's table.
type listing struct {
	// names holds the provider's name for it, in the forms of [nameForms].
	names [3]string
	facts Facts
}

// tables maps a provider to a function that reads its table when it is first needed.
var tables = sync.OnceValue(func() map[string]func() []listing {
	entries, _ := files.ReadDir("table")
	readers := map[string]func() []listing{}
	for _, entry := range entries {
		readers[strings.TrimSuffix(entry.Name(), ".csv")] = sync.OnceValue(func() []listing { return readTable("table/" + entry.Name()) })
	}
	return readers
})

// listedFacts returns the facts of the provider's model whose name is closest to name.
func listedFacts(provider, name string) (facts Facts, found bool) {
	table := tables()[provider]
	if table == nil {
		return Facts{}, false
	}
	for i, form := range nameForms(name) {
		for _, model := range table() {
			if model.names[i] == form {
				model.facts.Prices = slices.Clone(model.facts.Prices)
				return model.facts, true
			}
		}
	}
	return Facts{}, false
}

// makersFacts returns what the maker of a model lists for it.
func makersFacts(name string) Facts {
	for _, maker := range []string{"anthropic", "deepseek", "gemini", "openai"} {
		if facts, found := listedFacts(maker, name); found {
			return facts
		}
	}
	return Facts{}
}

func readTable(path string) []listing {
	file := must(files.Open(path))
	defer file.Close()
	var models []listing
	lines := must(csv.NewReader(file).ReadAll())
	for i, line := range lines[1:] {
		if previous := lines[i]; line[columnName] != previous[columnName] {
			models = append(models, listing{nameForms(line[columnName]), Facts{
				Window: int(number(line[columnWindow])), MaxOutput: int(number(line[columnMaxOutput])),
				Retires: day(line[columnRetires]), Successor: line[columnSuccessor],
			}})
		}
		if line[columnInput] == "" {
			continue
		}
		facts := &models[len(models)-1].facts
		facts.Prices = append(facts.Prices, Price{
			From: day(line[columnFrom]), Above: int(number(line[columnAbove])),
			DayStart: time.Duration(number(line[columnDayStart])) * time.Minute,
			DayEnd:   time.Duration(number(line[columnDayEnd])) * time.Minute,
			Input:    number(line[columnInput]), Output: number(line[columnOutput]),
			CacheRead: number(line[columnCacheRead]), CacheWrite: number(line[columnCacheWrite]),
		})
	}
	return models
}

func number(cell string) int64 {
	if cell == "" {
		return 0
	}
	return must(strconv.ParseInt(cell, 10, 64))
}

func day(cell string) time.Time {
	if cell == "" {
		return time.Time{}
	}
	return must(time.Parse(time.DateOnly, cell))
}

// must panics on a fault in the embedded tables, all of which a test reads.
func must[T any](value T, err error) T {
	if err != nil {
		panic("catalog: " + err.Error())
	}
	return value
}
