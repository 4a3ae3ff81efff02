package event

import (
	"github.com/heddle/heddle/internal/jsonx"
	"github.com/heddle/heddle/model"
)

// marshal writes the five events of every step without reflection, and leaves the
// rest to it. The bytes are those that the struct tags give, and a test holds that.
func (e *Event) marshal() ([]byte, error) {
	if e.Step == nil && e.Reply == nil && e.CallStarted == nil && e.CallEnded == nil && e.Merged == nil {
		return jsonx.Marshal(e)
	}
	w := jsonx.NewWriter()
	w.Open().Name("at").Time(e.At)
	w.OptionalString("run", e.Run)
	switch {
	case e.Step != nil:
		e.Step.write(w.Name("step"))
	case e.Reply != nil:
		e.Reply.write(w.Name("reply"))
	case e.CallStarted != nil:
		e.CallStarted.write(w.Name("call_started"))
	case e.CallEnded != nil:
		e.CallEnded.write(w.Name("call_ended"))
	default:
		e.Merged.write(w.Name("merged"))
	}
	return w.Close().Finish()
}

func (s *Step) write(w *jsonx.Writer) {
	w.Open().Name("index").Int(s.Index).Name("model").String(s.Model)
	w.OptionalString("answered", s.Answered)
	w.OptionalString("served", s.Served)
	w.OptionalString("request_id", s.RequestID)
	writeBlob(w, "system", s.System)
	writeBlob(w, "memory", s.Memory)
	writeBlob(w, "tools", s.Tools)
	writeBlob(w, "schema", s.Schema)
	writeBlob(w, "params", s.Params)
	writeBlob(w, "snapshot", s.Snapshot)
	w.Flag("snapshot_trusted", s.SnapshotTrusted)
	w.Name("messages").OpenList().Int(s.Messages[0]).Int(s.Messages[1]).CloseList()
	w.OptionalString("tool_choice", string(s.ToolChoice))
	w.OptionalString("encoder", s.Encoder)
	w.OptionalString("digest", s.Digest)
	s.Tokens.write(w.Name("tokens"))
	w.Name("size").Int(s.Size).Name("budget").Int(s.Budget)
	jsonx.OptionalList(w, "dropped", s.Dropped)
	writeUsage(w, s.Usage)
	w.Flag("trusted", s.Trusted)
	w.Flag("estimated", s.Estimated)
	if s.StopDetails != nil {
		w.Name("stop_details").Value(s.StopDetails)
	}
	jsonx.OptionalList(w, "warnings", s.Warnings)
	w.Close()
}

func (t *Tokens) write(w *jsonx.Writer) {
	w.Open()
	w.OptionalInt("tools", t.Tools)
	w.OptionalInt("system", t.System)
	w.OptionalInt("memory", t.Memory)
	w.OptionalInt("summary", t.Summary)
	w.OptionalInt("history", t.History)
	w.OptionalInt("snapshot", t.Snapshot)
	w.OptionalInt("schema", t.Schema)
	w.Close()
}

func (r *Reply) write(w *jsonx.Writer) {
	w.Open().Name("message").Int(r.Message)
	writeParts(w.Name("parts"), r.Parts)
	w.OptionalString("finish", string(r.Finish))
	w.Flag("stopped", r.Stopped)
	w.OptionalString("key", r.Key)
	if len(r.Problems) > 0 {
		w.Name("problems").Value(r.Problems)
	}
	w.OptionalString("call_in_text", r.CallInText)
	w.Close()
}

func (c *CallStarted) write(w *jsonx.Writer) {
	w.Open().Name("call").Int(c.Call).Name("id").String(c.ID).Name("name").String(c.Name)
	w.Flag("idempotent", c.Idempotent)
	w.Close()
}

func (c *CallEnded) write(w *jsonx.Writer) {
	w.Open().Name("call").Int(c.Call)
	writeResult(w.Name("result"), &c.Result)
	if c.Raw != nil {
		w.Name("raw").Value(c.Raw)
	}
	jsonx.OptionalList(w, "writes", c.Writes)
	jsonx.Optional(w, "guard", c.Guard)
	writeUsage(w, c.Usage)
	w.Flag("unknown", c.Unknown)
	w.Flag("direct", c.Direct)
	w.Flag("tripped", c.Tripped)
	jsonx.OptionalList(w, "revealed", c.Revealed)
	w.Close()
}

func (m *Merged) write(w *jsonx.Writer) {
	w.Open().Name("message").Int(m.Message)
	jsonx.OptionalList(w, "changes", m.Changes)
	jsonx.OptionalList(w, "conflicts", m.Conflicts)
	jsonx.OptionalList(w, "failures", m.Failures)
	jsonx.OptionalList(w, "cuts", m.Cuts)
	w.Close()
}

func writeBlob(w *jsonx.Writer, name string, blob Blob) {
	if blob != (Blob{}) {
		w.Name(name).Open().Name("hash").String(blob.Hash)
		w.OptionalString("text", blob.Text)
		w.Close()
	}
}

func writeUsage(w *jsonx.Writer, usage model.Usage) {
	if usage != (model.Usage{}) {
		w.Name("usage").Open().Name("input_tokens").Int(usage.InputTokens).Name("cached_tokens").Int(usage.CachedTokens)
		w.OptionalInt("cache_write_tokens", usage.CacheWriteTokens)
		w.Name("output_tokens").Int(usage.OutputTokens)
		w.OptionalInt("reasoning_tokens", usage.ReasoningTokens)
		w.Close()
	}
}

func writeParts(w *jsonx.Writer, parts []model.Part) {
	w.OpenList()
	for _, part := range parts {
		w.Open().Name("kind").String(string(part.Kind))
		w.OptionalString("text", part.Text)
		jsonx.Optional(w, "image", part.Image)
		if call := part.Call; call != nil {
			w.Name("call").Open().Name("id").String(call.ID).Name("name").String(call.Name).Name("arguments").String(call.Arguments).Close()
		}
		jsonx.Optional(w, "result", part.Result)
		jsonx.Optional(w, "opaque", part.Opaque)
		w.Close()
	}
	w.CloseList()
}

func writeResult(w *jsonx.Writer, result *model.ToolResult) {
	w.Open().Name("call_id").String(result.CallID).Name("name").String(result.Name)
	if len(result.Content) > 0 {
		writeParts(w.Name("content"), result.Content)
	}
	w.Flag("is_error", result.IsError)
	w.Close()
}
