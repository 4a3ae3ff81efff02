package heddle_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/plugin"
)

// BenchmarkNoticeBacklog delivers the notices that piled up in SQLite while nothing was sent.
func BenchmarkNoticeBacklog(b *testing.B) {
	for _, backlog := range []int{1000, 10000} {
		b.Run(fmt.Sprint(backlog), func(b *testing.B) {
			told := make(chan struct{}, 2*backlog)
			hook := plugin.NoticeRunEnded.Handle(func(context.Context, plugin.Notice) error { told <- struct{}{}; return nil })
			var delivering time.Duration
			for b.Loop() {
				opts := heddle.Options{
					Store: openSQLite(b, b.TempDir()), Model: heddletest.Always(say("done")),
					Plugins: []plugin.Plugin{{Name: "ear", Hooks: []plugin.Hook{hook}}}, Dispatcher: idleQueue{},
				}
				h := start(b, opts)
				for i := range backlog {
					h.session = expect.Value(h.agent.Sessions().Open(h.ctx, fmt.Sprint(i/10)))(b)
					h.send(heddle.Text("hello"))
					expect.NoError(b, h.session.Work(h.ctx))
				}
				began := time.Now()
				h = h.restart(func(o *heddle.Options) { o.Dispatcher = nil })
				for range backlog {
					<-told
				}
				delivering += time.Since(began)
				h.kill()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(delivering.Microseconds())/float64(b.N*backlog), "µs/notice")
		})
	}
}
