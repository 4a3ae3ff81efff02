package api

import "github.com/heddle/heddle"

// Result is the wire form of [heddle.Result]. It always has a stop reason and an
// error, which are null where there is none, so that a caller need not look first.
type Result struct {
	heddle.Result
	StopReason *heddle.StopReason `json:"stop_reason" doc:"Null until the run has ended."`
	Error      *heddle.Error      `json:"error" doc:"Null unless the run ended for a reason other than completion."`
	Rewound    *heddle.Rewound    `json:"rewound,omitzero" doc:"Only in the answer to an edit or a regeneration: what that has left."`
}

// ResultOf returns the wire form of r.
func ResultOf(r heddle.Result) Result {
	wire := Result{Result: r, Error: r.Error}
	if r.StopReason != "" {
		wire.StopReason = &r.StopReason
	}
	return wire
}

// Local undoes [ResultOf].
func (r Result) Local() heddle.Result {
	local := r.Result
	if local.Error = r.Error; r.StopReason != nil {
		local.StopReason = *r.StopReason
	}
	return local
}

// Event is the wire form of [heddle.Event].
type Event struct {
	heddle.Event
	Contributions []Contribution `json:"contributions,omitempty"`
	Result        *Result        `json:"result,omitzero"`
}

// EventOf returns the wire form of e.
func EventOf(e heddle.Event) Event {
	wire := Event{Event: e, Contributions: ContextOf(e.Contributions).Contributions}
	if e.Result != nil {
		wire.Result = new(ResultOf(*e.Result))
	}
	return wire
}

// Local undoes [EventOf].
func (e Event) Local() heddle.Event {
	local := e.Event
	local.Contributions = Context{e.Contributions}.Local()
	if e.Result != nil {
		local.Result = new(e.Result.Local())
	}
	return local
}
