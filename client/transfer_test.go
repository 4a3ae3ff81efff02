package client_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/schedule"
	"github.com/heddle/heddle/server"
)

// converseAtLength has a session store each text twice, as a prompt and its reply, and returns its export.
func converseAtLength(t *testing.T, agent *heddle.Agent, texts ...string) []byte {
	session := expect.Value(agent.Sessions().Open(t.Context(), "s1"))(t)
	for _, text := range texts {
		expect.Value(expect.Value(session.Prompt(t.Context(), heddle.Text(text)))(t).Wait(t.Context()))(t)
	}
	var export bytes.Buffer
	expect.NoError(t, session.Export(t.Context(), &export))
	return export.Bytes()
}

// cutOnce breaks the next answer off after 150 bytes, and calls meanwhile.
type cutOnce struct{ meanwhile func() }

func (c *cutOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || c.meanwhile == nil {
		return response, err
	}
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, 150))
	cut := *response
	cut.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)))
	c.meanwhile()
	c.meanwhile = nil
	return &cut, err
}

func TestExportGoesOnAfterALostConnection(t *testing.T) {
	network := new(cutOnce)
	l := newLink(t, "http", heddle.Options{}, client.Options{HTTPClient: &http.Client{Transport: network}})
	want := converseAtLength(t, l.agent, "hi")
	network.meanwhile = func() {}
	var got strings.Builder
	expect.NoError(t, l.session.Export(within(t), &got))
	expect.Equal(t, got.String(), string(want))

	network.meanwhile = func() { converseAtLength(t, l.agent, "more") }
	is(t, l.session.Export(within(t), io.Discard), client.ErrConnection)
}

func TestTransfersReportTheCallersFailure(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		l, broken := newLink(t, scheme, heddle.Options{}, client.Options{}), errors.New("the disk is broken")
		export := converseAtLength(t, l.agent, "hi")
		is(t, l.session.Export(within(t), writerFunc(func([]byte) (int, error) { return 0, broken })), broken)
		is(t, errOf(l.remote.Sessions().Import(within(t), io.MultiReader(bytes.NewReader(export[:200]), iotest.ErrReader(broken)), "s2")), broken)
		is(t, errOf(l.agent.Sessions().Get(t.Context(), "s2")), heddle.ErrNotFound)
	})
}

func TestImportPastTheRequestLimitIsRefused(t *testing.T) {
	agent, _ := newAgent(t, heddle.Options{})
	export := converseAtLength(t, agent, strings.Repeat("a", 40_000))
	addr, _ := serve(t, agent, "http", server.Options{MaxRequestBytes: 50_000})
	is(t, errOf(dial(t, "http", addr, client.Options{}).Sessions().Import(within(t), bytes.NewReader(export), "s2")), coded(api.CodeTooLarge))
}

// largestBody notes the size of the largest answer.
type largestBody struct{ size int64 }

func (l *largestBody) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		l.size = max(l.size, response.ContentLength)
	}
	return response, err
}

func TestALargeSessionMovesInPages(t *testing.T) {
	temporary := t.TempDir()
	agent, _ := newAgent(t, heddle.Options{})
	t.Setenv("TMPDIR", temporary)
	// Messages grow in the export, so that no model has to read them.
	export := bytes.ReplaceAll(converseAtLength(t, agent, "FILL", "FILL", "FILL", "FILL"), []byte("FILL"), bytes.Repeat([]byte("word"), 3<<18))
	if len(export) <= 32<<20 {
		t.Fatalf("an export of %d bytes needs no temporary file", len(export))
	}
	addr, _ := serve(t, agent, "http", server.Options{MaxRequestBytes: 1 << 30})
	largest := new(largestBody)
	sessions := dial(t, "http", addr, client.Options{HTTPClient: &http.Client{Transport: largest}}).Sessions()

	is(t, errOf(sessions.Import(t.Context(), bytes.NewReader(export[:len(export)-10]), "s2")), heddle.ErrInvalid)
	session := expect.Value(sessions.Import(t.Context(), bytes.NewReader(export), "s2"))(t)
	expect.Equal(t, len(expect.Value(os.ReadDir(temporary))(t)), 0, "temporary files")
	var again bytes.Buffer
	expect.NoError(t, session.Export(t.Context(), &again))
	_, want, _ := bytes.Cut(export, []byte("\n"))
	expect.Equal(t, bytes.HasSuffix(again.Bytes(), want), true, "the same events")

	largest.size = 0
	messages := expect.Value(collect(session.Messages(t.Context(), 0)))(t)
	expect.Equal(t, len(messages), 8, "messages")
	expect.Equal(t, len(expect.Value(collect(session.Timeline(t.Context(), 0)))(t)), bytes.Count(want, []byte("\n")), "events")
	if one := len(expect.Value(jsonx.Marshal(messages[0]))(t)); largest.size > 8<<20 || largest.size < int64(2*one) {
		t.Errorf("the largest page has %d bytes", largest.size)
	}
}

func TestAHistoryIsImportedAndExportedWithItsJobs(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		agent, _ := newAgent(t, heddle.Options{})
		addr, _ := serve(t, agent, scheme, server.Options{})
		sessions, ctx := dial(t, scheme, addr, client.Options{}).Sessions(), within(t)
		const file = "\uFEFF{\"role\":\"user\",\"content\":\"hi\"}\r\n{\"role\":\"assistant\",\"content\":[]}\r\n"
		opts := heddle.HistoryOptions{Format: heddle.HistoryAnthropic, Session: heddle.SessionOptions{ID: "old"}}
		session, repairs, err := sessions.ImportHistory(ctx, strings.NewReader(file), opts)
		expect.NoError(t, err)
		expect.Equal(t, repairs, []heddle.Repair{{Message: 2, Kind: "blank_message", Detail: "it is blank, and is left out"}})
		_, _, err = sessions.ImportHistory(ctx, strings.NewReader(file), opts)
		is(t, err, heddle.ErrExists)
		_, _, err = sessions.ImportHistory(ctx, strings.NewReader("[1]"), opts)
		is(t, err, heddle.ErrInvalid)

		expect.Value(agent.Schedule().Add(ctx, schedule.Spec{SessionID: "old", Text: "Happy new year", Cron: "@yearly"}))(t)
		var export strings.Builder
		expect.NoError(t, session.ExportWith(ctx, &export, heddle.ExportOptions{Jobs: true}))
		expect.Contains(t, export.String(), `"text":"hi"`, "Happy new year")
	})
}
