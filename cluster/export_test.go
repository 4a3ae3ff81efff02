package cluster

import "time"

// SweepOnlyAtStart lets a test show that work gets done without the sweep.
func (n *Node) SweepOnlyAtStart() { n.sweepInterval = 24 * time.Hour }

// Sweep sweeps now.
func (n *Node) Sweep() error { return n.sweep() }
