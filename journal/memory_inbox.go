package journal

import (
	"context"
	"slices"
)

func (m *memory) Inbox(ctx context.Context, id ID) (Head, []Entry, error) {
	head, tail, err := m.InboxAfter(ctx, id, Mark{})
	return head, tail.Entries, err
}

func (m *memory) InboxAfter(ctx context.Context, id ID, mark Mark) (head Head, tail Tail, err error) {
	err = m.view(ctx, id, func(s *session) { head, tail = s.head, s.tail(mark) })
	return head, tail, err
}

func (m *memory) Submit(ctx context.Context, id ID, key string, admit func(Head, []Entry) ([]byte, error)) (Receipt, error) {
	return m.SubmitAfter(ctx, id, Mark{}, key, func(head Head, tail Tail) ([]byte, error) { return admit(head, tail.Entries) })
}

func (m *memory) SubmitAfter(ctx context.Context, id ID, mark Mark, key string, admit func(Head, Tail) ([]byte, error)) (Receipt, error) {
	var receipt Receipt
	var notice Notice
	err := m.with(ctx, &m.mu, id, func(s *session) error {
		if s.head.Archived {
			return ErrArchived
		}
		tail := s.tail(mark)
		if receipt = s.duplicate(tail.Entries, key); receipt.Duplicate {
			return nil
		}
		data, err := admit(s.head, tail)
		if err != nil {
			return err
		}
		s.head.Inbox++
		receipt.Entry = Entry{N: s.head.Inbox, Key: key, Data: data}
		s.inbox, s.numbers = append(s.inbox, receipt.Entry), append(s.numbers, s.head.Inbox)
		m.updateBusyIndex(s)
		notice = s.notice()
		return nil
	})
	if err == nil && !receipt.Duplicate {
		m.watchers.Notify(id, notice)
	}
	return receipt, err
}

func (s *session) tail(mark Mark) Tail {
	tail := Tail{Next: Mark{Serial: s.position.Serial, Inbox: s.head.Inbox}}
	if mark.Serial == s.position.Serial {
		earlier, _ := slices.BinarySearch(s.numbers, mark.Inbox+1)
		tail.Earlier = slices.Clip(s.numbers[:earlier])
	}
	tail.Entries = slices.Clone(s.inbox[len(tail.Earlier):])
	return tail
}

func (s *session) duplicate(entries []Entry, key string) Receipt {
	if key == "" {
		return Receipt{}
	}
	for _, entry := range entries {
		if entry.Key == key {
			return Receipt{Entry: entry, Duplicate: true}
		}
	}
	seq := s.keys[key]
	return Receipt{Seq: seq, Duplicate: seq != 0}
}

// consume removes entries. They are mostly the oldest, and then the others stay where they are.
func (s *session) consume(numbers []int64) {
	for ; len(numbers) > 0 && len(s.inbox) > 0 && s.inbox[0].N == numbers[0]; numbers = numbers[1:] {
		s.inbox[0], s.inbox, s.numbers = Entry{}, s.inbox[1:], s.numbers[1:]
	}
	if len(numbers) > 0 {
		s.inbox = slices.DeleteFunc(s.inbox, func(entry Entry) bool { return slices.Contains(numbers, entry.N) })
		s.numbers = slices.DeleteFunc(slices.Clone(s.numbers), func(n int64) bool { return slices.Contains(numbers, n) })
	}
}
