// Package schedule describes jobs, which run plugin actions, prompts and workflows at
// set times. An agent's Schedule method gives the place to add and list them.
//
// A job fires once or on a cron schedule. Jobs are kept in a [journal.Store], so
// they survive a crash, and any number of processes can share them: each firing
// is claimed by one, under a short lease that it renews. Delivery is at least
// once, and every attempt of a firing gets the same key.
//
// Time zones come from the system. A program that runs where there are none
// should import time/tzdata.
package schedule

import "errors"

// ErrFinished means that a job cannot be cancelled, because it has succeeded or failed.
var ErrFinished = errors.New("has finished")
