package fold

// Gauge corrects estimates by the provider's count of the last request.
// The zero value corrects nothing.
type Gauge struct {
	Model              string
	Estimate, Reported int
	// Count is the provider's last count, whether or not Reported follows it.
	Count int
	// Reasoning is the part of the present request that a provider may rightly leave out.
	Reasoning int `json:"-"`
}

// For returns the gauge if it was read from the model, and otherwise the zero one.
func (g Gauge) For(model string) Gauge {
	if g.Model != model {
		return Gauge{}
	}
	return g
}

// read returns the gauge after a count. One that has not moved is a server's
// placeholder: believed, a high one would call for a summary at every step.
func (g Gauge) read(model string, estimate, count int) Gauge {
	next := Gauge{Model: model, Estimate: estimate, Reported: count, Count: count}
	if count == g.For(model).Count {
		next.Reported = estimate
	}
	return next
}

// AfterSummary returns the gauge for a history that has been replaced. A count far
// from the estimate may be due to that history: to reasoning that the provider left
// out, or to images that it prices highly. Charged to what stays, the latter would
// bar every request, and with it the count that would set the gauge right.
func (g Gauge) AfterSummary() Gauge {
	if g.Reported < g.Estimate*3/4 {
		return Gauge{}
	}
	g.Reported = min(g.Reported, g.Estimate*3/2)
	return g
}

// Size returns what the provider would count for a request with the estimate.
func (g Gauge) Size(estimate int) int {
	if g.Estimate <= 0 {
		return estimate
	}
	if estimate <= g.Estimate {
		return int(float64(estimate) * float64(g.Reported) / float64(g.Estimate))
	}
	return g.Reported + g.Part(estimate-g.Estimate)
}

// Part returns what the provider would count for content that it has not seen.
// That is never below the estimate: a low count may mean that it left something out.
func (g Gauge) Part(estimate int) int {
	// A small request is mostly the provider's own framing, and says little of its tokenizer.
	const prior = 1000
	// A ratio above this one is not a tokenizer's, and so does not carry over to other content.
	const dearest = 3
	return int(float64(estimate) * min(max(1, float64(g.Reported+prior)/float64(g.Estimate+prior)), dearest))
}

// Plausible reports whether a count can be that of a whole request with the
// estimate. A server that truncates its input counts far less, or stops growing.
func (g Gauge) Plausible(estimate, reported int) bool {
	least, grown := estimate-g.Reasoning, estimate-g.Estimate
	stalled := g.Estimate > 0 && grown > 0 && reported-g.Reported <= grown/4 && reported < least*9/10
	return reported > 0 && reported >= least/2 && !stalled
}
