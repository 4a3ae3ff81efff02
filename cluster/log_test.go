package cluster

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestAnOutageDoesNotFloodTheLog(t *testing.T) {
	var out strings.Builder
	log := quieten(slog.New(slog.NewTextHandler(&out, nil))).With("a", 1)
	log.Info("commentary")
	for second, start := 0, time.Now(); second < 45; second++ {
		record := slog.NewRecord(start.Add(time.Duration(second)*time.Second), slog.LevelError, "down", 0)
		if err := log.Handler().Handle(t.Context(), record); err != nil {
			t.Fatal(err)
		}
	}
	log.Warn("news")
	if got := out.String(); strings.Count(got, "down") != 2 || !strings.Contains(got, "news") || strings.Contains(got, "commentary") {
		t.Errorf("the log has\n%s", got)
	}
}
