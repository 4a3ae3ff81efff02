package sqlite

import "testing"

// reportCPU reports nothing here, where process times are too coarse.
func reportCPU(*testing.B) func() { return func() {} }
