package storetest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/journal"
)

var watchChecks = []check{
	{"WatchReportsEachKindOfChange", watchReports},
	{"WatchReportsTheLastOfABurst", watchBurst},
	{"WatchStops", watchStops},
	{"Broadcast", broadcast},
}

type notices struct {
	f    *fixture
	stop func()
	more chan struct{}
	mu   sync.Mutex
	all  []journal.Notice
}

func (f *fixture) watch(store journal.Store, id journal.ID) *notices {
	n := &notices{f: f, more: make(chan struct{}, 1)}
	n.stop = store.Watch(id, func(notice journal.Notice) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.all = append(n.all, notice)
		select {
		case n.more <- struct{}{}:
		default:
		}
	})
	f.Cleanup(n.stop)
	return n
}

func (n *notices) received() []journal.Notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.all)
}

func (n *notices) await(want journal.Notice) {
	n.f.Helper()
	deadline := time.After(time.Minute)
	for !slices.ContainsFunc(n.received(), func(got journal.Notice) bool { return reflect.DeepEqual(got, want) }) {
		select {
		case <-n.more:
		case <-deadline:
			n.f.Fatalf("no notice %+v among %+v", want, n.received())
		}
	}
}

func watchReports(f *fixture) {
	for i := range 2 {
		id := f.create(idle(odd))
		child := f.watch(f.either(i), f.create(childOf(id, "child")))
		n := f.watch(f.either(i), id)
		f.submit(id, "", "x")
		n.await(journal.Notice{Inbox: 1, Phase: journal.Idle})
		f.apply(id, journal.Commit{
			Records: []journal.Record{record(1), record(2)}, Consume: []int64{1},
			Status: journal.Status{Phase: journal.Active, Run: odd},
		})
		n.await(journal.Notice{Seq: 2, Inbox: 1, Phase: journal.Active, Run: odd})
		f.apply(id, commit(journal.Idle))
		n.await(journal.Notice{Seq: 2, Inbox: 1, Phase: journal.Idle})
		expect.NoError(f, f.store.Delete(f.ctx, id, false))
		n.await(journal.Notice{Deleted: true})
		child.await(journal.Notice{Deleted: true})
		for _, notice := range child.received() {
			equal(f, "the parent's changes shown to the child's watcher", notice.Seq+notice.Inbox, 0)
		}
	}
}

func watchBurst(f *fixture) {
	id := f.create(idle("s"))
	watchers := []*notices{f.watch(f.store, id), f.watch(f.peer, id), f.watch(f.peer, id)}
	w := f.acquire(id)
	for _, err := range race(2, func(i int) (err error) {
		for seq := int64(1); seq <= 15 && err == nil; seq++ {
			if i == 0 {
				err = w.Append(f.ctx, commit(journal.Idle, record(seq)))
			} else {
				_, err = f.peer.Submit(f.ctx, id, "", admitting("x"))
			}
		}
		return err
	}) {
		expect.NoError(f, err)
	}
	for _, n := range watchers {
		n.await(journal.Notice{Seq: 15, Inbox: 15, Phase: journal.Idle})
	}
}

func watchStops(f *fixture) {
	id := f.create(idle("s"))
	stopped, kept := f.watch(f.peer, id), f.watch(f.peer, id)
	stopped.stop()
	stopped.stop()
	f.submit(id, "", "x")
	kept.await(journal.Notice{Inbox: 1, Phase: journal.Idle})
	for _, notice := range stopped.received() {
		equal(f, "entries reported after stop", notice.Inbox, 0)
	}

	kept.stop()
	again := f.watch(f.peer, id)
	f.submit(id, "", "x")
	again.await(journal.Notice{Inbox: 2, Phase: journal.Idle})
}

func broadcast(f *fixture) {
	sender, ok := f.store.(journal.Broadcaster)
	if !ok {
		f.Skip("the store is not a Broadcaster")
	}
	id := f.create(idle("s"))
	near, far := f.watch(f.store, id), f.watch(f.peer, id)
	// An idle store has no cause to drop a few messages.
	var sent []string
	for i := range 10 {
		sent = append(sent, fmt.Sprint(i, " \x00\"\\\n世"))
	}
	sent = append(sent, strings.Repeat("\x00\"", 2000), strings.Repeat("é", 2000))
	for _, text := range sent {
		sender.Broadcast(id, []byte(text))
	}
	far.await(journal.Notice{Live: []byte(sent[len(sent)-1])})
	live := func(n *notices) (texts []string) {
		for _, notice := range n.received() {
			if notice.Live != nil {
				texts = append(texts, string(notice.Live))
			}
		}
		return texts
	}
	same(f, "messages", live(far), sent...)
	expect.Value(f.peer.Submit(f.ctx, id, "", admitting("x")))(f)
	near.await(journal.Notice{Inbox: 1, Phase: journal.Idle})
	same(f, "messages on the sender's own store", live(near))
}
