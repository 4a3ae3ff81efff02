package batch

// Order tracks which calls of a batch must wait for earlier ones. Go through
// the unfinished calls in call order. The zero value is an empty batch.
type Order struct {
	occupied, serial bool
	resources        map[string]bool
}

// CanStart reports whether a call conflicts with none of the calls added so far.
func (o *Order) CanStart(serial bool, resource string) bool {
	return !o.serial && (!serial || !o.occupied) && !o.resources[resource]
}

// Add records a call that is not finished.
func (o *Order) Add(serial bool, resource string) {
	o.occupied, o.serial = true, o.serial || serial
	if resource != "" {
		if o.resources == nil {
			o.resources = map[string]bool{}
		}
		o.resources[resource] = true
	}
}

// HasSerial reports whether a call added so far runs alone, so that no later one can start.
func (o *Order) HasSerial() bool { return o.serial }
