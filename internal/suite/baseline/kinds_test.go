package baseline

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

// A kind of record from a format that no release has written yet must be in the scenario instead.
func TestTheFixturesHoldEveryKindOfRecord(t *testing.T) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			released := kinds{}
			for _, folder := range folders(t, name) {
				storage, _ := open(t, folder)
				released.note(t, storage.store)
			}
			fresh := kinds{}
			storage, _ := open(t, "")
			fill(t, storage)
			fresh.note(t, storage.store)

			for _, kind := range everyKind() {
				switch {
				case fresh[kind] == 0:
					t.Errorf("the scenario stores no %s: add one", kind)
				case released[kind] == 0 && fresh[kind] <= released.newestFormat():
					t.Errorf("no fixture holds the %s, and it needs no newer format than they have", kind)
				}
			}
		})
	}
}

func everyKind() []string {
	// These describe a record of any kind.
	marks := []string{"event -", "event format", "event omitted", "event agent", "inbox -", "inbox format", "inbox at", "inbox app_version"}
	marks = append(marks, "inbox withdraw") // it qualifies a stop
	all := []string{"snapshot"}
	for prefix, record := range map[string]reflect.Type{"event ": reflect.TypeFor[event.Event](), "inbox ": reflect.TypeFor[event.Entry]()} {
		for field := range record.Fields() {
			if kind := prefix + jsonName(field); !slices.Contains(marks, kind) {
				all = append(all, kind)
			}
		}
	}
	return all
}

// kinds has the oldest format in which each kind of record was seen, counting from 1.
type kinds map[string]int

func (k kinds) newestFormat() (newest int) {
	for _, format := range k {
		newest = max(newest, format)
	}
	return newest
}

// note adds the members of the shop's events and inbox entries.
func (k kinds) note(t *testing.T, store journal.Store) {
	ctx := t.Context()
	note := func(prefix string, data []byte, format int) {
		var members map[string]json.RawMessage
		expect.NoError(t, json.Unmarshal(data, &members))
		for name := range members {
			if oldest, seen := k[prefix+name]; !seen || format < oldest {
				k[prefix+name] = max(format, 1)
			}
		}
	}
	heads, _, err := store.List(ctx, journal.Query{Agent: "shop", Limit: 500})
	expect.NoError(t, err)
	for _, head := range heads {
		for _, record := range expect.Value(store.Read(ctx, head.ID, 0, int(head.Seq)))(t) {
			note("event ", record.Data, expect.Value(event.Decode(record))(t).MinFormat())
		}
		_, entries, err := store.Inbox(ctx, head.ID)
		expect.NoError(t, err)
		for _, entry := range entries {
			note("inbox ", entry.Data, expect.Value(event.DecodeEntry(entry))(t).Format)
		}
		if expect.Value(store.Snapshot(ctx, head.ID))(t) != nil {
			k["snapshot"] = 1
		}
	}
}
