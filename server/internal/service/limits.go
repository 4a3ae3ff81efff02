package service

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/auth"
)

// Limits counts each user's prompts and streams in this process.
type Limits struct {
	promptsPerMinute, streams int

	mu    sync.Mutex
	users map[owner]*usage
	// sweepAt is the number of users at which those who have nothing counted are forgotten.
	sweepAt int
}

type usage struct {
	prompts *rate.Limiter
	// streams has a channel for each, which is closed when it ends.
	streams []<-chan struct{}
}

// NewLimits returns the limits that open sets, with nothing counted.
func NewLimits(open auth.Users) *Limits {
	return &Limits{promptsPerMinute: cmp.Or(open.PromptsPerMinute, 60), streams: cmp.Or(open.Streams, 16), users: map[owner]*usage{}}
}

func (l *Limits) countPrompt(user owner) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	turn := l.usageOf(user).prompts.ReserveN(now, 1)
	if wait := turn.DelayFrom(now); wait > 0 {
		turn.CancelAt(now)
		return api.RateLimited(wait, "a user may send %d prompts a minute, which auth.users.prompts_per_minute raises", l.promptsPerMinute)
	}
	return nil
}

func (l *Limits) openStream(user owner, ended <-chan struct{}) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.usageOf(user)
	if u.openStreams() >= l.streams {
		return api.RateLimited(time.Second, "a user may have %d streams and waits open, which auth.users.streams raises", l.streams)
	}
	u.streams = append(u.streams, ended)
	return nil
}

// usageOf needs l.mu.
func (l *Limits) usageOf(user owner) *usage {
	if u := l.users[user]; u != nil {
		return u
	}
	if len(l.users) >= l.sweepAt {
		maps.DeleteFunc(l.users, func(_ owner, u *usage) bool {
			return u.openStreams() == 0 && u.prompts.Tokens() >= float64(l.promptsPerMinute)
		})
		l.sweepAt = max(2*len(l.users), 64)
	}
	u := &usage{prompts: rate.NewLimiter(rate.Limit(l.promptsPerMinute)/60, l.promptsPerMinute)}
	l.users[user] = u
	return u
}

// openStreams forgets the streams that have ended, and counts the rest.
func (u *usage) openStreams() int {
	u.streams = slices.DeleteFunc(u.streams, func(ended <-chan struct{}) bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
	return len(u.streams)
}
