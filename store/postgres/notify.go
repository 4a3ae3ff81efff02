package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/heddle/heddle/journal"
)

const (
	outboxSize = 4096
	// maxPayload is PostgreSQL's limit on a notification.
	maxPayload = 7999
	maxBatch   = 256
)

// message is a notification's payload. Its strings travel as bytes, since they need not be UTF-8.
type message struct {
	// Token starts with the sender's instance. It also keeps PostgreSQL from merging equal payloads.
	Token   []byte        `json:"token"`
	Agent   []byte        `json:"agent"`
	Session []byte        `json:"session"`
	Seq     int64         `json:"seq,omitempty"`
	Inbox   int64         `json:"inbox,omitempty"`
	Phase   journal.Phase `json:"phase,omitempty"`
	Run     []byte        `json:"run,omitempty"`
	Deleted bool          `json:"deleted,omitempty"`
	Live    []byte        `json:"live,omitempty"`
}

// Broadcast implements [journal.Broadcaster].
func (s *Store) Broadcast(id journal.ID, data []byte) {
	// Live text may fill only half of the outbox, to leave room for notices.
	if len(data) > 0 && len(s.outbox) < outboxSize/2 {
		s.post(id, journal.Notice{Live: data})
	}
}

// announce tells every store's watchers of a change that this one has committed.
func (s *Store) announce(id journal.ID, notice journal.Notice) {
	s.watcher.report(id, notice)
	s.post(id, notice)
}

func (s *Store) post(id journal.ID, notice journal.Notice) {
	token := s.token()
	payload, err := json.Marshal(message{
		Token: token[:], Agent: []byte(id.Agent), Session: []byte(id.Session),
		Seq: notice.Seq, Inbox: notice.Inbox, Phase: notice.Phase, Run: []byte(notice.Run), Deleted: notice.Deleted, Live: notice.Live,
	})
	if err != nil || len(payload) > maxPayload {
		return
	}
	select {
	case s.outbox <- string(payload):
	default:
	}
}

// receive passes on another store's message.
func (s *Store) receive(payload string) {
	var m message
	if json.Unmarshal([]byte(payload), &m) != nil || bytes.HasPrefix(m.Token, s.instance[:]) {
		return
	}
	s.watcher.report(journal.ID{Agent: string(m.Agent), Session: string(m.Session)},
		journal.Notice{Seq: m.Seq, Inbox: m.Inbox, Phase: m.Phase, Run: string(m.Run), Deleted: m.Deleted, Live: m.Live})
}

// send sends the outbox's messages in batches until the store is closed.
func (s *Store) send() {
	for closing := false; !closing; {
		var batch []string
		select {
		case first := <-s.outbox:
			batch = append(batch, first)
		case <-s.life.Done():
			closing = true
		}
		for len(batch) < maxBatch && len(s.outbox) > 0 {
			batch = append(batch, <-s.outbox)
		}
		if len(batch) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		// The listener logs a lost server. Notifications need not be durable.
		_, _ = s.reserved.Exec(ctx, `SELECT pg_notify($1, payload), set_config('synchronous_commit', 'off', true)
			FROM unnest($2::text[]) AS payload`, s.channel, batch)
		cancel()
	}
}
