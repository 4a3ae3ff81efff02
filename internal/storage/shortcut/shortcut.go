// Package shortcut finds a store's optional interfaces that stand in for methods of [journal.Store].
package shortcut

import (
	"reflect"

	"github.com/heddle/heddle/journal"
)

// Of returns the store as a T, unless it is a wrapper that embeds a store which is one.
// Such a wrapper may never have heard of T, whose methods would bypass those that it overrides.
func Of[T any](store journal.Store) (shortcut T, ok bool) {
	if t := reflect.TypeOf(store); t == nil || inherits(t, reflect.TypeFor[T]()) {
		return shortcut, false
	}
	shortcut, ok = store.(T)
	return shortcut, ok
}

func inherits(wrapper, shortcut reflect.Type) bool {
	if wrapper.Kind() == reflect.Pointer {
		wrapper = wrapper.Elem()
	}
	if wrapper.Kind() != reflect.Struct {
		return false
	}
	for _, field := range reflect.VisibleFields(wrapper) {
		if field.Anonymous && field.Type.Implements(reflect.TypeFor[journal.Store]()) && field.Type.Implements(shortcut) {
			return true
		}
	}
	return false
}
