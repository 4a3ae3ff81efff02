//go:build !unix

package descriptors

import "math"

// Limit returns the most descriptors that the process may have. This system sets no limit.
func Limit() int { return math.MaxInt32 }
