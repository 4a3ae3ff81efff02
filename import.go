package heddle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/heddle/heddle/internal/record/event"
	"github.com/heddle/heddle/internal/record/transfer"
	"github.com/heddle/heddle/journal"
)

// Import stores an exported session under id or, if that is empty, its own. It
// checks the whole export first, and starts no run. A child stays bound to its
// parent: until that is imported too, the child can be read, and its calls are denied.
// An export of over 32 MiB goes through a temporary file, and is not held in memory.
//
// It also restores what [Session.ExportWith] added, or after a failure none of it. Each child keeps
// its id, and goes to this agent or to one that it has adopted. Jobs and plugins' data
// name their session, so an export that has any cannot be given another id.
func (s *Sessions) Import(ctx context.Context, from io.Reader, id string) (*Session, error) {
	im := importer{agent: s.agent, id: id, renamed: map[journal.ID]journal.ID{}}
	defer im.close()
	for in := transfer.NewReader(from); in.More(); {
		if err := im.read(ctx, in); err != nil {
			return nil, refusal(id, err)
		}
	}
	session := s.agent.session(im.sessions[0].Head.ID.Session)
	err := transfer.Restore(ctx, im.sessions)
	if _, taken := errors.AsType[transfer.TakenError](err); taken {
		return nil, &Error{Code: CodeExists, Message: err.Error(), cause: journal.ErrExists}
	} else if err != nil {
		return nil, session.describe(err)
	}
	for i, restored := range im.sessions {
		im.owners[i].schedule.Announce(ctx, slices.DeleteFunc(restored.Jobs, func(job journal.Item) bool { return job.Due.IsZero() }))
	}
	return session, nil
}

// importer reads and screens the sessions of an export.
type importer struct {
	agent *Agent
	// id is the one that the caller has chosen for the first session, and firstAgent that session's agent in the export.
	id, firstAgent string
	sessions       []*transfer.Restored
	// owners has the agent of each session.
	owners []*Agent
	// renamed leads from a session's id in the export to its id here.
	renamed map[journal.ID]journal.ID
	// newID is set if the first session does not keep its id.
	newID bool
}

func (im *importer) close() {
	for _, restored := range im.sessions {
		restored.Draft.Close()
	}
}

// read takes the next session.
func (im *importer) read(ctx context.Context, in *transfer.Reader) error {
	header, err := in.Header()
	if err != nil {
		return err
	}
	owner, head, err := im.place(ctx, header)
	if err != nil {
		return err
	}
	if im.newID && len(header.Jobs)+len(header.Data) > 0 {
		return errorf(CodeInvalid, "the export has jobs or plugins' data, which name their session, so it cannot be given another id")
	}
	id := head.ID.Session
	restored := &transfer.Restored{Store: owner.store, Head: head, Draft: transfer.Draft{Screen: owner.screenEvents(ctx, id)}, Inbox: header.Inbox}
	im.sessions, im.owners = append(im.sessions, restored), append(im.owners, owner)
	im.renamed[journal.ID{Agent: header.Agent, Session: header.ID}] = head.ID
	if err := in.Events(header, &restored.Draft); err != nil {
		return err
	}
	if err := owner.screenHeader(ctx, id, restored.Draft.Meta(), &header); err != nil {
		return err
	}
	if err := transfer.CheckNotAncestor(ctx, im.agent.store, head.ID, im.sessions[0].Head.Parent); err != nil {
		return sessionError(id, err)
	}
	if err := owner.checkNew(ctx, id, restored.Draft.Meta()); err != nil {
		return err
	}
	return restored.AddItems(header)
}

// place returns the agent and the head that a session gets here.
func (im *importer) place(ctx context.Context, header transfer.Header) (*Agent, journal.Head, error) {
	head := journal.Head{Parent: header.Parent, CreatedAt: header.Created, Archived: header.Archived}
	if len(im.sessions) == 0 {
		head.ID = im.agent.engine.ID(cmp.Or(im.id, header.ID, event.NewID("s_")))
		im.firstAgent, im.newID = header.Agent, head.ID.Session != header.ID
		return im.agent, head, nil
	}
	var known bool
	if head.Parent, known = im.renamed[header.Parent]; !known {
		return nil, head, errorf(CodeInvalid, "the export is damaged: session %.140q does not follow its parent", header.ID)
	}
	owner := im.agent
	if header.Agent != im.firstAgent {
		team, err := im.agent.team(ctx)
		if err != nil {
			return nil, head, err
		}
		at := slices.IndexFunc(team, func(a *Agent) bool { return a.ID() == header.Agent })
		if at < 0 {
			return nil, head, errorf(CodeInvalid, "the child %.140q belongs to agent %.140q, which is no sub-agent of this one", header.ID, header.Agent)
		}
		owner = team[at]
	}
	head.ID = owner.engine.ID(header.ID)
	return owner, head, nil
}
