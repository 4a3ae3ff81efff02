// Package backoff spaces the attempts at something that keeps failing.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Longest is the longest pause.
const Longest = 30 * time.Second

// After returns the pause before the next attempt, when attempts have failed
// since the given time. It is half of that span, from shortest to [Longest], so it
// grows exponentially and needs no count. It is then cut at random by up to a
// half, so that those who failed together do not return together.
func After(since time.Time, shortest time.Duration) time.Duration {
	pause := min(max(time.Since(since)/2, shortest), Longest)
	return pause - rand.N(pause/2+1)
}
