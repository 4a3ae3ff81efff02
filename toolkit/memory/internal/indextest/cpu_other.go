//go:build !unix

package indextest

import "time"

// cpuTime is zero, since this system does not count it finely enough.
func cpuTime() time.Duration { return 0 }
