package event

import (
	"slices"
	"time"

	"github.com/heddle/heddle/window"
)

// Delay is a failure that may pass, and the time of the next attempt.
type Delay struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Attempt counts the failures in a row.
	Attempt int       `json:"attempt"`
	Until   time.Time `json:"until"`
}

// Postponed parks a run after a failure that may pass. The run stays active, with no writer.
type Postponed struct {
	Delay
	// Since is when the failures began, and Deadline when the run gives up.
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
	// HandOffSince is when the run was first left to a process that has its tool, if it was.
	HandOffSince time.Time `json:"hand_off_since,omitzero"`
	// Endpoint is a hash that names the server that failed, if one did.
	Endpoint string `json:"endpoint,omitzero"`
	// Collected is what the sources gave for the step, so that they are not asked
	// again. It is stored with the step's first failure only.
	Collected *Collected `json:"collected,omitzero"`
}

// Collected is the contributions to one step's snapshot.
type Collected struct {
	Contributions []window.Contribution `json:"contributions"`
	// Trusted lists the keys of those that are trusted, which their JSON leaves out.
	Trusted []string `json:"trusted,omitempty"`
}

// Collect returns the stored form of contributions.
func Collect(contributions []window.Contribution) *Collected {
	c := &Collected{Contributions: contributions}
	for _, contribution := range contributions {
		if contribution.Trusted {
			c.Trusted = append(c.Trusted, contribution.Key)
		}
	}
	return c
}

// Restore returns the contributions as the sources gave them.
func (c *Collected) Restore() []window.Contribution {
	contributions := slices.Clone(c.Contributions)
	for i := range contributions {
		contributions[i].Trusted = slices.Contains(c.Trusted, contributions[i].Key)
	}
	return contributions
}
