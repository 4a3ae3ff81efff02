package service

import "github.com/heddle/heddle"

// ShowRewound returns a rewind's description as the caller is to see it.
func (a *Access) ShowRewound(rewound *heddle.Rewound) *heddle.Rewound {
	if !a.isUser() {
		return rewound
	}
	return view{a}.rewound(rewound)
}

func (v view) rewound(r *heddle.Rewound) *heddle.Rewound {
	if r == nil {
		return nil
	}
	return &heddle.Rewound{Last: r.Last, To: r.To, Effects: shown(r.Effects, always(v.effect))}
}

// effect hides the arguments with the result, since only the result tells of an approver's changes to them.
func (v view) effect(e heddle.Effect) heddle.Effect {
	out := heddle.Effect{CallID: e.CallID, Tool: e.Tool, Workflow: e.Workflow, IsError: e.IsError, OutcomeUnknown: e.OutcomeUnknown}
	if v.hidesResults(e.Tool) || e.Workflow && !listed(v.open().Workflows, e.Tool) {
		return out
	}
	if out.Result = e.Result; !e.Workflow { // whose result does not tell of them
		out.Arguments = e.Arguments
	}
	return out
}

func (v view) branch(b heddle.Branch) heddle.Branch {
	out := heddle.Branch{Last: b.Last, Shared: b.Shared, Current: b.Current, Messages: b.Messages, At: b.At}
	if b.Origin == "" || b.Origin == heddle.OriginPrompt {
		out.Text, out.Origin = b.Text, b.Origin
	}
	return out
}
