// Package conformance checks Heddle's providers against the vendors' own Go
// SDKs. It is a module of its own, so that they stay out of Heddle's go.mod.
package conformance
