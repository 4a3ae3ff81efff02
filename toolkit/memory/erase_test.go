package memory_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/toolkit/memory"
)

func TestAnErasureTakesOnlyTheOwnersNamespaces(t *testing.T) {
	type meta = map[string]string
	people := []meta{{"tenant": "x", "user": "ada"}, {"tenant": "x", "user": "bob"}, {"tenant": "y", "user": "eve"}}
	for name, c := range map[string]struct {
		key   string
		owner meta
		// sees is how many memories each person has afterwards.
		sees          []int
		removed, kept int
	}{
		"a user":                     {"user", meta{"user": "ada"}, []int{0, 1, 1}, 1, 0},
		"a tenant's user":            {"user", people[0], []int{0, 1, 1}, 1, 0},
		"a tenant, with its users":   {"user", meta{"tenant": "x"}, []int{0, 0, 1}, 2, 1},
		"a part of a user":           {"user", meta{"user": "ada", "project": "p"}, []int{1, 1, 1}, 0, 1},
		"a tenant":                   {"tenant", meta{"tenant": "x"}, []int{0, 0, 1}, 2, 0},
		"a user in a tenant's space": {"tenant", people[0], []int{2, 2, 1}, 0, 1},
		"a user in the one space":    {"", meta{"user": "ada"}, []int{3, 3, 3}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, options := t.Context(), memory.Options{Index: newIndex(t), MetaKey: c.key}
			agent := expect.Value(heddle.New(heddle.Options{Plugins: []plugin.Plugin{expect.Value(memory.New(options))(t)}}))(t)
			defer agent.Close(ctx)
			spaceOf := func(person meta) memory.Space { return expect.Value(options.Space(agent.ID(), person))(t) }
			for _, person := range people {
				expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{Meta: person}))(t)
				expect.NoError(t, options.Index.Add(ctx, spaceOf(person), person["user"], "a fact"))
			}
			for _, dryRun := range []bool{true, false} {
				erased := expect.Value(agent.Erase(ctx, heddle.EraseOptions{Meta: c.owner, DryRun: dryRun}))(t)
				expect.Equal(t, []int{erased.Removed["memories"], len(erased.Kept)}, []int{c.removed, c.kept})
			}
			for i, person := range people {
				expect.Equal(t, len(expect.Value(options.Index.Find(ctx, spaceOf(person), memory.Query{}))(t)), c.sees[i], person["user"])
			}
		})
	}
}

func TestAnErasureSaysThatItCannotFindAMemoryWithoutItsSessions(t *testing.T) {
	ctx, options := t.Context(), memory.Options{Index: newIndex(t), MetaKey: "user", PerTenant: true}
	agent := expect.Value(heddle.New(heddle.Options{Plugins: []plugin.Plugin{expect.Value(memory.New(options))(t)}}))(t)
	defer agent.Close(ctx)
	ada := map[string]string{"tenant": "x", "user": "ada"}
	expect.NoError(t, options.Index.Add(ctx, expect.Value(options.Space(agent.ID(), ada))(t), "1", "a fact"))

	erased := expect.Value(agent.Erase(ctx, heddle.EraseOptions{Meta: map[string]string{"user": "ada"}}))(t)
	expect.Contains(t, strings.Join(erased.Kept, ""), "names the tenant too")
	erased = expect.Value(agent.Erase(ctx, heddle.EraseOptions{Meta: ada}))(t)
	expect.Equal(t, []int{erased.Removed["memories"], len(erased.Kept)}, []int{1, 0})
}

func TestNamesakesInTwoTenantsShareNoMemory(t *testing.T) {
	type meta = map[string]string
	people := []meta{{"tenant": "x", "user": "ada"}, {"tenant": "x", "user": "bob"}, {"tenant": "y", "user": "ada"}}
	for _, c := range []struct {
		key   string
		owner meta
		sees  []int
	}{
		{"user", people[0], []int{0, 1, 1}},
		{"user", meta{"user": "ada"}, []int{0, 1, 0}},
		{"user", meta{"tenant": "x"}, []int{0, 0, 1}},
		{"", meta{"tenant": "x"}, []int{0, 0, 1}},
		{"", people[0], []int{2, 2, 1}},
	} {
		ctx, options := t.Context(), memory.Options{Index: newIndex(t), MetaKey: c.key, PerTenant: true}
		agent := expect.Value(heddle.New(heddle.Options{Plugins: []plugin.Plugin{expect.Value(memory.New(options))(t)}}))(t)
		spaceOf := func(person meta) memory.Space { return expect.Value(options.Space(agent.ID(), person))(t) }
		for _, person := range people {
			expect.Value(agent.Sessions().Create(ctx, heddle.SessionOptions{Meta: person}))(t)
			expect.NoError(t, options.Index.Add(ctx, spaceOf(person), person["user"], "a fact"))
		}
		expect.Value(agent.Erase(ctx, heddle.EraseOptions{Meta: c.owner}))(t)
		var sees []int
		for _, person := range people {
			sees = append(sees, len(expect.Value(options.Index.Find(ctx, spaceOf(person), memory.Query{}))(t)))
		}
		expect.Equal(t, sees, c.sees)
		expect.NoError(t, agent.Close(ctx))
	}
}
