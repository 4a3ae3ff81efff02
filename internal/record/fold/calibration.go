package fold

// Calibration corrects estimates by the provider's count of the last request.
// The zero value corrects nothing.
type Calibration struct {
	Model              string
	Estimate, Reported int
	// Count is the provider's last count, whether or not Reported follows it.
	Count int
	// Reasoning is the part of the present request that a provider may rightly leave out.
	Reasoning int `json:"-"`
}

// For returns the calibration if it was read from the model, and otherwise the zero one.
func (c Calibration) For(model string) Calibration {
	if c.Model != model {
		return Calibration{}
	}
	return c
}

// read returns the calibration after a count. One that has not moved is a server's
// placeholder: believed, a high one would call for a summary at every step.
func (c Calibration) read(model string, estimate, count int) Calibration {
	next := Calibration{Model: model, Estimate: estimate, Reported: count, Count: count}
	if count == c.For(model).Count {
		next.Reported = estimate
	}
	return next
}

// AfterSummary returns the calibration for a history that has been replaced. A count far
// from the estimate may be due to that history: to reasoning that the provider left
// out, or to images that it prices highly. Charged to what stays, the latter would
// bar every request, and with it the count that would set the calibration right.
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

// Part returns what the provider would count for content that it has not seen.
// That is never below the estimate: a low count may mean that it left something out.
func (c Calibration) Part(estimate int) int {
	// A small request is mostly the provider's own framing, and says little of its tokenizer.
	const prior = 1000
	// A ratio above this one is not a tokenizer's, and so does not carry over to other content.
	const dearest = 3
	return int(float64(estimate) * min(max(1, float64(c.Reported+prior)/float64(c.Estimate+prior)), dearest))
}

// Plausible reports whether a count can be that of a whole request with the
// estimate. A server that truncates its input counts far less, or stops growing.
func (c Calibration) Plausible(estimate, reported int) bool {
	least, grown := estimate-c.Reasoning, estimate-c.Estimate
	stalled := c.Estimate > 0 && grown > 0 && reported-c.Reported <= grown/4 && reported < least*9/10
	return reported > 0 && reported >= least/2 && !stalled
}
