package cluster

// NeverSweep lets a test show that work gets done without the sweep.
func (n *Node) NeverSweep() { n.sweep = func() error { return nil } }

// Sweep sweeps now.
func (n *Node) Sweep() error { return n.queueUnattended() }
