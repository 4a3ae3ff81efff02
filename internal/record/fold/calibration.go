package fold

// Calibration corrects estimates by the provider's count of the last request.
// The zero value corrects nothing.
type Calibration struct {
	Model              string
	Estimate, Reported int
	// Count is the provider's last count, even if it was ignored for Reported.
	Count int
	// Reasoning is the estimate of the request's reasoning, which a provider may leave out of its count.
	Reasoning int `json:"-"`
}

// For returns the calibration if it was measured on that model, and otherwise the zero one.
func (c Calibration) For(model string) Calibration {
	if c.Model != model {
		return Calibration{}
	}
	return c
}

// update returns the calibration after a new count. A count equal to the last is
// ignored as a server's placeholder: a high one would trigger a summary at every step.
func (c Calibration) update(model string, estimate, count int) Calibration {
	next := Calibration{Model: model, Estimate: estimate, Reported: count, Count: count}
	if count == c.For(model).Count {
		next.Reported = estimate
	}
	return next
}

// AfterSummary returns the calibration to use once a summary has replaced the
// history. It limits the correction, which may be due to that history (uncounted
// reasoning, expensive images). Too high a correction would block every request,
// so no new count could ever fix it.
func (c Calibration) AfterSummary() Calibration {
	if c.Reported < c.Estimate*3/4 {
		return Calibration{}
	}
	c.Reported = min(c.Reported, c.Estimate*3/2)
	return c
}

// Size returns what the provider would count for a request with the estimate.
func (c Calibration) Size(estimate int) int {
	if c.Estimate <= 0 {
		return estimate
	}
	if estimate <= c.Estimate {
		return int(float64(estimate) * float64(c.Reported) / float64(c.Estimate))
	}
	return c.Reported + c.Part(estimate-c.Estimate)
}

// Part returns what the provider would count for new content. It is never below
// the estimate, since a low count may mean that the provider dropped input.
func (c Calibration) Part(estimate int) int {
	// A small request is mostly the provider's fixed overhead, so prior damps its ratio.
	const prior = 1000
	// Tokenizers do not differ by more than this, so a higher ratio is not applied to new content.
	const maxRatio = 3
	return int(float64(estimate) * min(max(1, float64(c.Reported+prior)/float64(c.Estimate+prior)), maxRatio))
}

// Plausible reports whether a reported count can cover the whole request. A server that
// truncates its input reports far less than the estimate, or its counts stop growing.
func (c Calibration) Plausible(estimate, reported int) bool {
	least, grown := estimate-c.Reasoning, estimate-c.Estimate
	stalled := c.Estimate > 0 && grown > 0 && reported-c.Reported <= grown/4 && reported < least*9/10
	return reported > 0 && reported >= least/2 && !stalled
}
