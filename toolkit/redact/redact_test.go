package redact

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/plugin"
)

var everything = Options{
	Cards: true, Emails: true, Allow: []string{"help@shop.example", "4000 0566 5566 5556"},
	Patterns: map[string]*regexp.Regexp{"order": regexp.MustCompile(`ORD-\d+`), "word": regexp.MustCompile(`\bemail\b`)},
}

func TestCardsAsPeopleWriteThem(t *testing.T) {
	r := expect.Value(newRedactor(everything))(t)
	for _, card := range []string{
		"4242424242424242", "4111 1111 1111 1111", "4111-1111-1111-1111", "4111.1111.1111.1111", "4111 - 1111 - 1111 - 1111",
		"4111  1111 1111\r\n1111", "4111\u00a01111\u00a01111\u00a01111", "4111–1111–1111–1111", "4111\u200b1111\u200b1111\u200b1111",
		"41111111 11111111", "４１１１　１１１１　１１１１　１１１１", "٤١١١١١١١١١١١١١١١", "4222222222222", "4222 2222 2222 2",
		"5555555555554444", "2223003122003222", "3782 822463 10005", "343434343434343", "3056 930902 5904", "36227206271667",
		"3566002020360505", "6011111111111117", "6200000000000005", "6205 5000 0000 0000 004",
	} {
		for _, around := range []string{"%s", "pay with %s.", "card%sexp", "order 12 %s 12/27", "1234 %s", `{"pan":"%s"}`, "卡号是%s谢谢", "Visa.%s"} {
			expect.Equal(t, r.redact(fmt.Sprintf(around, card)), fmt.Sprintf(around, "[card]"), card)
		}
	}
}

func TestWhatIsRedacted(t *testing.T) {
	r := expect.Value(newRedactor(everything))(t)
	for text, want := range map[string]string{
		"4242424242424242 5555555555554444":                                       "[card] [card]",
		"write to Ada.L+shop@mail.example.co.uk.":                                 "write to [email].",
		"<o'brien@example.com>, 'zoë@münchen.de'":                                 "<[email]>, '[email]'",
		"请联系ada@example.com谢谢":                                                    "请联系[email]谢谢",
		`"to:\nada@example.com \u003cbo@example.com"`:                             `"to:\n[email] \u003c[email]"`,
		"card6205500000000000004":                                                 "card[card]",
		"4242424242424242@example.com":                                            "[email]",
		"ORD-17 and ORD-4242 4242 4242 4242":                                      "[order] and [order]",
		"ask HELP@shop.example, not x.help@shop.example or help@shop.example.org": "ask HELP@shop.example, not [email] or [email]",
		"an email to ada@example.com":                                             "an [word] to [email]",
	} {
		expect.Equal(t, r.redact(text), want)
		expect.Equal(t, r.redact(want), want, "a second pass")
	}
}

func TestWhatStays(t *testing.T) {
	r := expect.Value(newRedactor(everything))(t)
	texts := []string{
		"4242424242424241", "42424242424242420000", "1234567812345670", "0.4242424242424242", "4242.424242424242", "4111.1111 1111.1111",
		"+44 20 7946 0958", "2026-12-29 22:03:40", "1798581820123456", "4 2 4 2 4 2 4 2 4 2 4 2 4 2 4 2", "react@18.2.0", "@ada", "4000 0566 5566 5556",
		"chat~a4242424242424242b0c",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 30_000 {
		sum := sha256.Sum256(fmt.Append(nil, i))
		uuid := fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
		texts = append(texts, fmt.Sprintf("%x", sum), fmt.Sprintf("chat~%x", sum[:10]), uuid, fmt.Sprint(random.Float64()), fmt.Sprint(random.Float64()*1e4))
	}
	for _, text := range texts {
		expect.Equal(t, r.redact(text), text)
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, opts := range map[string]Options{
		"nothing to redact":      {Allow: []string{"x"}},
		"matches the empty text": {Patterns: map[string]*regexp.Regexp{"any": regexp.MustCompile(`\d*`)}},
		"a name has":             {Patterns: map[string]*regexp.Regexp{`a"b`: regexp.MustCompile(`x`)}},
		"negative":               {Cards: true, Window: -1},
	} {
		_, err := New(opts)
		expect.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAnAgentRedactsBothWaysAndKeepsItsIdentifiers(t *testing.T) {
	m := heddletest.Always(heddletest.Say("Is it 5555 5555 5555 4444?"))
	agent := plugintest.Agent(t, heddle.Options{Model: m, Plugins: []plugin.Plugin{expect.Value(New(everything))(t)}})
	session := expect.Value(agent.Sessions().Create(t.Context(), heddle.SessionOptions{ID: "ada@example.com", Meta: map[string]string{"login": "ada@example.com"}}))(t)
	expect.Equal(t, plugintest.Run(t, session, "I am ada@example.com").Text, "Is it [card]?")
	expect.Equal(t, plugintest.Last(m.Requests()[0]), "I am [email]")
	expect.Equal(t, expect.Value(session.Info(t.Context()))(t).Meta["login"], "ada@example.com")
	_, err := agent.Sessions().Create(t.Context(), heddle.SessionOptions{Meta: map[string]string{"card": "4242424242424242"}})
	expect.Equal(t, errors.Is(err, heddle.ErrBlocked), true)
}

func FuzzACardIsFoundAfterAnyText(f *testing.F) {
	f.Add("pay 12.5 to a@b.co \xff 4111 ")
	r := expect.Value(newRedactor(everything))(f)
	f.Fuzz(func(t *testing.T, text string) {
		if got := r.redact(text + " 6011 1111 1111 1117"); strings.HasSuffix(got, "1117") {
			t.Fatalf("got %q", got)
		}
	})
}

func BenchmarkRedact(b *testing.B) {
	r := expect.Value(newRedactor(Options{Cards: true, Emails: true}))(b)
	for name, unit := range map[string]string{
		"prose": "Order 1042 was shipped on 3 May and should arrive within a week. ", "matches": "ada@example.com 4242 4242 4242 4242, ",
		"groups": "4111 ", "digits": "4", "signs": "a@",
	} {
		for _, size := range []int{100_000, 1_000_000} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					r.redact(text)
				}
			})
		}
	}
}
