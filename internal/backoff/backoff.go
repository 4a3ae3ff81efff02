// Package backoff spaces the attempts at something that keeps failing.
package backoff

import (
	"cmp"
	"math/rand/v2"
	"time"
)

const longest = 30 * time.Second

// After returns the pause before the next attempt, when attempts have failed
// since the given time. It is half of that span, from shortest to 30 s, so it
// grows exponentially and needs no count. It has [Jitter].
func After(since time.Time, shortest time.Duration) time.Duration {
	return Between(since, shortest, 0)
}

// Between is [After] with pauses of up to limit, unless that is zero.
func Between(since time.Time, shortest, limit time.Duration) time.Duration {
	return Jitter(min(max(time.Since(since)/2, shortest), cmp.Or(limit, longest)))
}

// Jitter cuts a pause at random by up to a half, so that those who failed together do not return together.
func Jitter(pause time.Duration) time.Duration { return pause - rand.N(pause/2+1) }
