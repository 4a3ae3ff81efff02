// Package livecheck finds out what a model can do, with a few small requests,
// and says which setting would mend what it cannot.
package livecheck

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/heddle/heddle/model"
)

// Status is how a probe ended.
type Status string

// The ways in which a probe ends.
const (
	OK Status = "ok"
	// Failed means that something which the agent needs does not work.
	Failed Status = "failed"
	// Warning means that something which the agent can run without does not work.
	Warning Status = "warning"
	// Skipped means that the probe was not sent, because plain text failed.
	Skipped Status = "skipped"
)

// Finding is the result of one probe.
type Finding struct {
	Probe  string `json:"probe"`
	Status Status `json:"status"`
	// Detail says what happened, and Advice what would mend it.
	Detail string `json:"detail"`
	Advice string `json:"advice,omitzero"`
	// Notes says how the provider changed requests so that the server would take them.
	Notes []string    `json:"notes,omitempty"`
	Usage model.Usage `json:"usage"`
}

// Target is a model, with what an agent asks of it.
type Target struct {
	Model model.Model
	Env   map[string]string
	// UsesTools and UsesSchema make a failure of what would be a warning.
	UsesTools, UsesSchema bool
	// ForcesCall is set if the agent's tool choice demands a call.
	ForcesCall bool
}

// Run sends the probes one after another, and yields each one's finding.
func Run(ctx context.Context, target Target) iter.Seq[Finding] {
	probes := []struct {
		name   string
		needed bool
		run    func(*prober, context.Context) (detail string, err error)
		// advice is for a refusal whose cause is not known.
		advice string
	}{
		{"text", true, (*prober).text, adviceRequest},
		{"call", target.UsesTools, (*prober).call, adviceTools},
		{"image", false, (*prober).image, adviceVision},
		{"schema", target.UsesSchema, (*prober).schema, adviceSchemaRefused},
		{"cache", false, (*prober).cache, adviceCache},
	}
	return func(yield func(Finding) bool) {
		for i, probe := range probes {
			p := prober{Target: target}
			detail, err := probe.run(&p, ctx)
			finding := Finding{Probe: probe.name, Status: OK, Detail: detail, Notes: p.notes, Usage: p.usage}
			if err != nil {
				finding.Status, finding.Detail, finding.Advice = Warning, err.Error(), advise(err, probe.advice)
				if probe.needed {
					finding.Status = Failed
				}
			}
			if ctx.Err() != nil || !yield(finding) {
				return
			}
			if i == 0 && err != nil {
				for _, rest := range probes[1:] {
					if !yield(Finding{Probe: rest.name, Status: Skipped, Detail: "text must work first"}) {
						break
					}
				}
				return
			}
		}
	}
}

// prober sends the requests of one probe.
type prober struct {
	Target
	memo  model.Memo
	usage model.Usage
	notes []string
}

// enoughText is the number of bytes after which a reply is broken off. Probes
// keep the configured output limit, to test it, and a small model may not stop.
const enoughText = 600

func (p *prober) ask(ctx context.Context, req model.Request) (*model.Reply, error) {
	req.Env, req.Memo, req.CacheKey = p.Env, &p.memo, "heddle-check"
	var text strings.Builder
	for chunk, err := range p.Model.Stream(ctx, &req) {
		switch {
		case err != nil:
			return nil, err
		case chunk.Reply != nil:
			p.usage = p.usage.Add(chunk.Reply.Usage)
			return chunk.Reply, nil
		case chunk.Reset:
			text.Reset()
		case chunk.Warning != "" && !slices.Contains(p.notes, chunk.Warning):
			p.notes = append(p.notes, chunk.Warning)
		}
		if text.WriteString(chunk.Text); text.Len() > enoughText && req.MaxTokens == 0 {
			return &model.Reply{Parts: []model.Part{model.TextPart(text.String())}, Finish: model.FinishStop}, nil
		}
	}
	return nil, errors.New("the stream ended without a reply")
}
