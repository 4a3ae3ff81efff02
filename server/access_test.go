package server_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/schedule"
	authn "github.com/heddle/heddle/server/auth"
	"github.com/heddle/heddle/server/internal/service"
)

// accessRow is a request that succeeds for the operator, and who else may send it.
type accessRow struct {
	// open names any of user, reader and worker, or is "anyone".
	open string
	// params are those of JSON-RPC, or a body. $SESSION is one of Alice's, in which
	// prompt has run. It has $RUN, $WAIT, $CLAIM and $JOB, and $EXPORT is its export.
	params, prompt string
	archived       bool
	// asWorker is what a worker sends, if that differs.
	asWorker string
}

const (
	onSession = `{"session_id":"$SESSION"}`
	onRun     = `{"session_id":"$SESSION","run_id":"$RUN"}`
	onJob     = `{"job_id":"$JOB"}`
)

// accessRows has each JSON-RPC method, which stands for its route too, and each route that has no method.
var accessRows = map[string]accessRow{
	"GET /healthz":      {open: "anyone"},
	"GET /readyz":       {open: "anyone"},
	"GET /openapi.json": {open: "anyone"},
	"GET /metrics":      {open: "reader"},
	"POST /v1/ag-ui":    {open: "user", params: `{"threadId":"$SESSION","runId":"r","messages":[]}`},
	"cancel":            {open: "user reader worker", params: `{"request":7}`},

	"sessions.create":    {open: "user"},
	"sessions.list":      {open: "user reader"},
	"sessions.get":       {open: "user reader", params: onSession},
	"sessions.delete":    {open: "user", params: onSession},
	"sessions.rename":    {open: "user", params: `{"session_id":"$SESSION","title":"Orders"}`},
	"sessions.fork":      {params: onSession},
	"sessions.export":    {open: "reader", params: onSession},
	"sessions.download":  {open: "reader", params: onSession},
	"sessions.import":    {params: `{"id":"copy of $SESSION","data":$EXPORT}`},
	"sessions.archive":   {open: "user", params: onSession},
	"sessions.unarchive": {open: "user", params: onSession, archived: true},
	"archive.list":       {open: "user reader", archived: true},
	"archive.clean":      {archived: true},

	"sessions.import_history": {params: `{"format":"openai","messages":[{"role":"user","content":"hi"}]}`},

	"session.prompt":      {open: "user", params: `{"session_id":"$SESSION","input":"hi"}`},
	"session.answer":      {open: "user worker", params: `{"session_id":"$SESSION","pending_id":"$WAIT","result":"ok"}`, prompt: "call charge", asWorker: `{"session_id":"$SESSION","pending_id":"$WAIT","result":"ok","claim":"$CLAIM"}`},
	"session.resume":      {open: "user", params: onSession},
	"session.retry":       {open: "user", params: onSession, prompt: "fail"},
	"session.stop":        {open: "user", params: onSession, prompt: "call ask"},
	"session.compact":     {params: onSession},
	"session.handoff":     {params: `{"session_id":"$SESSION","to":"default"}`},
	"session.set_context": {params: `{"session_id":"$SESSION","contributions":[{"key":"k","text":"t"}]}`},
	"session.state":       {open: "user reader", params: onSession},
	"session.messages":    {open: "user reader", params: onSession},
	"session.steps":       {open: "reader", params: onSession},
	"session.explain":     {open: "reader", params: `{"session_id":"$SESSION","step":0}`},
	"session.timeline":    {open: "user reader", params: onSession},
	"session.events":      {open: "user reader", params: onSession},
	"run.get":             {open: "user reader", params: onRun},
	"run.stop":            {open: "user", params: onRun, prompt: "call ask"},
	"run.events":          {open: "user reader", params: onRun},

	"session.rewind":     {open: "user", params: onSession},
	"session.edit":       {open: "user", params: `{"session_id":"$SESSION","input":"hi"}`},
	"session.regenerate": {open: "user", params: onSession},
	"branches.list":      {open: "user reader", params: onSession},
	"branches.switch":    {open: "user", params: `{"session_id":"$SESSION","last":2}`},

	"session.call":      {open: "user", params: `{"session_id":"$SESSION","tool":"ask"}`},
	"session.signal":    {open: "user", params: `{"session_id":"$SESSION","name":"paid","value":"card"}`},
	"background.list":   {open: "user reader", params: onSession},
	"background.cancel": {open: "user", params: `{"session_id":"$SESSION","handle":"bg_1"}`, prompt: "call nap"},
	"calls.claim":       {open: "worker", params: `{"tools":["unused"]}`},
	"calls.renew":       {open: "worker", params: `{"session_id":"$SESSION","claim":"$CLAIM"}`, prompt: "call charge"},

	"agent.get":          {open: "user reader worker"},
	"agents.list":        {open: "user reader worker"},
	"agent.reload":       {},
	"agent.erase":        {params: `{"meta":{"user":"nobody"}}`},
	"env.list":           {open: "reader"},
	"env.set":            {params: `{"env":{"A":"b"}}`},
	"env.patch":          {params: `{"env":{"A":"c"}}`},
	"instruction.get":    {open: "reader"},
	"instruction.set":    {params: `{"text":"PRIVATE change"}`},
	"plugins.list":       {open: "reader"},
	"plugins.run_action": {params: `{"plugin":"PRIVATE-plugin","action":"ping","payload":{}}`},
	"schedule.add":       {params: `{"session_id":"$SESSION","input":"later","delay":"1000h"}`},
	"schedule.list":      {open: "reader"},
	"schedule.get":       {open: "reader", params: onJob},
	"schedule.cancel":    {params: onJob},
	"schedule.delete":    {params: onJob},
}

var accessCallers = []struct{ name, role, token string }{
	{"no one", "", ""},
	{"a wrong token", "", "wrong"},
	{"another user", "user", bob},
	{"a namesake in another tenant", "user", otherAlice},
	{"the owner", "user", alice},
	{"a reader", "reader", readerKey},
	{"a worker", "worker", workerKey},
	{"the operator", "operator", token},
}

// outcome is how a call went. The code is empty if it succeeded.
type outcome struct {
	code heddle.Code
	body string
}

// entrance is one operation on one transport.
type entrance struct {
	row, name string
	send      func(d desk, bearer, params string) outcome
}

func TestEveryOperationAsEveryCaller(t *testing.T) {
	d := newDesk(t, authn.Users{Tools: []string{"charge"}, Workflows: []string{"ask"}, Signals: []string{"paid"}})
	unused := maps.Clone(accessRows)
	for _, e := range entrancesOf(d) {
		row, has := accessRows[e.row]
		if !has {
			t.Errorf("%s has no row that says who may use it", e.name)
			continue
		}
		delete(unused, e.row)
		t.Run(e.name, func(t *testing.T) {
			own := *d.fixture
			own.t = t
			for _, caller := range accessCallers {
				desk{&own}.checkAccess(e, row, caller.name, caller.role, caller.token)
			}
		})
	}
	expect.Equal(t, len(unused), 0, "the rows of no operation")
}

func (d desk) checkAccess(e entrance, row accessRow, caller, role, bearer string) {
	t := d.t
	if role == "worker" {
		row.params = cmp.Or(row.asWorker, row.params)
	}
	session, params := d.stage(row)
	before := d.footprint(session)
	got := e.send(d, bearer, params)

	var want heddle.Code
	stranger := role == "user" && bearer != alice
	switch {
	case row.open == "anyone" || role == "operator":
	case role == "":
		want = api.CodeUnauthorized
	case !strings.Contains(row.open, role):
		want = api.CodeForbidden
	case stranger && strings.Contains(row.params, `"session_id"`):
		want = heddle.CodeNotFound
	}
	if got.code != want {
		t.Errorf("%s got %q, want %q: %.300s", caller, got.code, want, got.body)
	}
	if after := d.footprint(session); after != before && (want != "" || stranger || role == "reader") {
		t.Errorf("%s changed %s to %s", caller, before, after)
	}
	if role != "operator" && role != "reader" && strings.Contains(got.body, "PRIVATE") {
		t.Errorf("%s saw %s", caller, got.body)
	}
	if stranger && row.open != "anyone" && e.row != api.CreateSession.Name {
		absent := "not-" + session.ID()
		blank := e.send(d, bearer, strings.ReplaceAll(params, session.ID(), absent))
		if !strings.Contains(params, session.ID()) && strings.Contains(got.body, session.ID()) || strings.ReplaceAll(blank.body, absent, session.ID()) != got.body {
			t.Errorf("%s can tell that the session exists: %s, and otherwise %s", caller, got.body, blank.body)
		}
	}
}

// stage makes what a row needs, and fills in its parameters.
func (d desk) stage(row accessRow) (*heddle.Session, string) {
	t, ctx := d.t, d.t.Context()
	session, result := d.alices(heddle.Prompt{Text: cmp.Or(row.prompt, "hello"), Background: "PRIVATE background"})
	var job, wait, claim string
	if strings.Contains(row.params, "$JOB") {
		job = expect.Value(d.agent.Schedule().Add(ctx, schedule.Spec{SessionID: session.ID(), Text: "later", Cron: "0 0 29 2 *"}))(t).ID
	}
	if len(result.Pending) > 0 {
		wait = result.Pending[0].ID
	}
	for claim == "" && strings.Contains(row.params, "$CLAIM") { // earlier rows have left calls too
		if call := expect.Value(d.agent.Claim(ctx, heddle.ClaimOptions{Tools: []string{"charge"}, Lease: time.Hour, Wait: patience}))(t)[0]; call.ID == wait {
			claim = call.Claim
			d.awaitEvent(session, heddle.EventCallClaimed)
		}
	}
	if row.prompt == "call nap" {
		d.awaitEvent(session, heddle.EventCallPaused)
	}
	if row.archived {
		expect.NoError(t, d.agent.Sessions().Archive(ctx, session.ID()))
	}
	var export []byte
	if strings.Contains(row.params, "$EXPORT") {
		var lines strings.Builder
		expect.NoError(t, session.Export(ctx, &lines))
		export = expect.Value(json.Marshal(lines.String()))(t)
	}
	values := strings.NewReplacer("$SESSION", session.ID(), "$RUN", result.RunID, "$WAIT", wait, "$CLAIM", claim, "$JOB", job, "$EXPORT", string(export))
	return session, values.Replace(cmp.Or(row.params, "{}"))
}

// footprint describes what a call could change: the session with its inbox, its jobs and the agent's settings.
func (d desk) footprint(session *heddle.Session) string {
	var export bytes.Buffer
	err := session.Export(d.t.Context(), &export)
	jobs := expect.Value(d.agent.Schedule().List(d.t.Context(), schedule.Query{SessionID: session.ID()}))(d.t)
	return fmt.Sprint(export.Len(), err, string(expect.Value(json.Marshal(jobs))(d.t)), d.agent.Env(), d.agent.Instruction())
}

// entrancesOf asks the server what it answers, so that nothing is left out.
func entrancesOf(d desk) (all []entrance) {
	routes, methods := d.server.Surface()
	addr := d.listen(d.server.ServeRPC)
	for name := range methods {
		all = append(all, entrance{name, "JSON-RPC " + name, func(d desk, bearer, params string) outcome { return d.overRPC(addr, bearer, name, params) }})
	}
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		e := entrance{route, route, func(d desk, bearer, params string) outcome {
			return d.overHTTP(d.request(method, path, strings.TrimPrefix(params, "{}")), bearer, true)
		}}
		for _, op := range methods {
			if op.Method == method && op.Path == path {
				e.row, e.send = op.Name, func(d desk, bearer, params string) outcome {
					return d.overHTTP(d.requestFor(op, params), bearer, op.Name != api.Events.Name)
				}
			}
		}
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b entrance) int { return cmp.Compare(a.name, b.name) })
	return all
}

// requestFor turns the params of JSON-RPC into a request.
func (d desk) requestFor(op service.Operation, params string) *http.Request {
	value, layout := reflect.New(op.In), api.LayoutOf(op.In)
	expect.NoError(d.t, jsonx.Unmarshal([]byte(params), value.Interface()))
	url := layout.URL(op.Path, value.Elem())
	if layout.Body == nil {
		return d.request(op.Method, url, "")
	}
	body := value.Elem().FieldByIndex(layout.Body.Index).Interface()
	if lines, is := body.(api.Lines); is {
		return d.request(op.Method, url, string(lines), "Content-Type", api.MediaLines)
	}
	return d.request(op.Method, url, string(expect.Value(jsonx.Marshal(body))(d.t)))
}

func (d desk) overHTTP(req *http.Request, bearer string, ends bool) outcome {
	if req.Header.Del("Authorization"); bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(d.t, err)
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK && !ends {
		return outcome{}
	}
	body := string(expect.Value(io.ReadAll(resp.Body))(d.t))
	if resp.StatusCode >= http.StatusMultipleChoices {
		return outcome{parse[api.Problem](d.t, body).Code, body}
	}
	return outcome{body: strings.ReplaceAll(body, ": heartbeat\n\n", "")}
}

// overRPC reads up to the call's answer or, of a session's endless stream, the end of its run.
func (d desk) overRPC(addr, bearer, method, params string) (got outcome) {
	p := d.peer(addr, request(0, "auth", fmt.Sprintf(`{"token":%q}`, bearer)), request(1, method, params))
	defer p.Close()
	_ = p.SetLinger(0) // or the stream would stay open
	for {
		line := p.until("")
		message := parse[api.Message[json.RawMessage]](d.t, line)
		if message.Method != api.MethodHeartbeat {
			got.body += line
		}
		if message.Error != nil {
			got.code = message.Error.Data.Code
		}
		if message.Error != nil || string(message.ID) == "1" || method == api.Events.Name && strings.Contains(line, `"run_ended"`) {
			return got
		}
	}
}
