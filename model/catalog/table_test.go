package catalog

import (
	"reflect"
	"testing"
	"time"
)

func TestEveryListedModelIsFoundByItsName(t *testing.T) {
	if len(tables()) < 12 {
		t.Fatalf("there are %d tables", len(tables()))
	}
	for provider, table := range tables() {
		for _, model := range table() {
			name, listed := model.names[0], model.facts
			facts := Lookup(provider, name)
			if facts.Window != listed.Window || !facts.Retires.Equal(listed.Retires) || !reflect.DeepEqual(facts.Prices, listed.Prices) {
				t.Errorf("%s/%s: got %+v, but the table has %+v", provider, name, facts, listed)
			}
			if prices := facts.Prices; prices != nil && (!prices[0].From.IsZero() || prices[0].Above != 0 || prices[0].DayStart != prices[0].DayEnd) {
				t.Errorf("%s/%s has no price without a condition", provider, name)
			}
			if next := makersFacts(facts.Successor); facts.Successor != "" && (next.Window == 0 || !next.Retires.IsZero()) {
				t.Errorf("%s/%s: the successor %s is not a current model", provider, name, facts.Successor)
			}
		}
	}
}

func TestRetirementsAndWindows(t *testing.T) {
	for _, c := range []struct {
		provider, name, retires, successor string
		window                             int
	}{
		{"openai", "gpt-5", "2026-12-11", "gpt-6.2-sol", 272_000},
		{"openai", "gpt-5-mini-2025-08-07", "2026-12-11", "gpt-6-luna", 272_000},
		{"azure", "gpt-5", "2027-02-09", "gpt-6.2-sol", 272_000},
		{"deepseek", "deepseek-chat", "2026-07-24", "deepseek-flash", 131_072},
		{"openai", "deepseek-chat", "2026-07-24", "deepseek-flash", 131_072},
		{"gemini", "models/gemini-2.5-flash", "2026-12-01", "gemini-3.5-flash-lite", 1_048_576},
		{"gemini", "gemini-2.0-flash-001", "2026-06-01", "gemini-3.5-flash-lite", 1_000_000},
		{"anthropic", "claude-3-5-sonnet-latest", "2025-10-22", "claude-sonnet-5-5", 200_000},
		{"openai", "anthropic/claude-sonnet-4.5", "2026-11-30", "claude-sonnet-5-5", 200_000},
		{"bedrock", "eu.anthropic.claude-sonnet-5-5", "", "", 1_000_000},
		{"openai", "gpt-5.2", "", "", 272_000},
		{"openai", "gpt-9", "", "", 0},
		{"ollama", "gpt-5", "", "", 0},
	} {
		facts := Lookup(c.provider, c.name)
		if !facts.Retires.Equal(day(c.retires)) || facts.Successor != c.successor || facts.Window != c.window {
			t.Errorf("%+v: got %v, %q and %d", c, facts.Retires, facts.Successor, facts.Window)
		}
	}
}

func TestPricesAreThoseOfTheProvider(t *testing.T) {
	global := []Price{{Input: 4_000_000, Output: 20_000_000, CacheRead: 200_000, CacheWrite: 5_000_000}}
	regional := []Price{{Input: 4_400_000, Output: 22_000_000, CacheRead: 220_000, CacheWrite: 5_500_000}}
	for _, c := range []struct {
		provider, name string
		want           []Price
	}{
		{"anthropic", "claude-opus-5-5", global},
		{"bedrock", "global.anthropic.claude-opus-5-5", global},
		{"bedrock", "arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-opus-5-5", global},
		{"bedrock", "eu.anthropic.claude-opus-5-5", regional},
		{"openai", "claude-opus-5-5", nil},
		{"openai", "ft:gpt-4.1:acme::a1b2", nil},
		{"anthropic", "claude-haiku-5-5", []Price{
			{Input: 100_000, Output: 500_000, CacheRead: 10_000, CacheWrite: 125_000},
			{Above: 100_000, Input: 500_000, Output: 2_500_000, CacheRead: 50_000, CacheWrite: 625_000},
		}},
		{"gemini", "gemini-3.8-flash", []Price{
			{Input: 750_000, Output: 3_750_000, CacheRead: 75_000, CacheWrite: 750_000},
			{From: day("2027-01-01"), Input: 1_500_000, Output: 7_500_000, CacheRead: 150_000, CacheWrite: 1_500_000},
		}},
		{"deepseek", "deepseek-flash", []Price{
			{Input: 150_000, Output: 600_000, CacheRead: 3_000, CacheWrite: 150_000},
			{DayStart: time.Hour, DayEnd: 4 * time.Hour, Input: 300_000, Output: 1_200_000, CacheRead: 6_000, CacheWrite: 300_000},
			{DayStart: 6 * time.Hour, DayEnd: 10 * time.Hour, Input: 300_000, Output: 1_200_000, CacheRead: 6_000, CacheWrite: 300_000},
		}},
	} {
		// A caller's changes must not reach the next caller.
		clear(Lookup(c.provider, c.name).Prices)
		if got := Lookup(c.provider, c.name).Prices; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s/%s:\n got %+v\nwant %+v", c.provider, c.name, got, c.want)
		}
	}
}
