// Package campaign has only tests. They kill the real binary again and again,
// and spoil its store, then check the journal against what the world saw.
package campaign
