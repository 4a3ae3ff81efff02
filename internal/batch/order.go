package batch

// Order tracks which calls of a batch must wait for earlier ones. Pass it each
// unfinished call in call order. The zero value is an empty batch.
type Order struct {
	occupied, serial bool
	resources        map[string]bool
}

// Next reports whether a call is free of the unfinished calls before it.
func (o *Order) Next(serial bool, resource string) bool {
	free := !o.serial && (!serial || !o.occupied) && !o.resources[resource]
	o.occupied, o.serial = true, o.serial || serial
	if resource != "" {
		if o.resources == nil {
			o.resources = map[string]bool{}
		}
		o.resources[resource] = true
	}
	return free
}
