package schema

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// links maps the value of each $ref to the schema that it names, so that a
// reference still finds its schema after a repair has moved it.
type links map[*node]*node

// index holds the names by which the parts of one schema can be referred to.
type index struct {
	byURL       map[string]*node
	definitions map[string][]*node
	bases       map[*node]*url.URL // for the value of each $ref
}

func newIndex(root *node) *index {
	x := &index{byURL: map[string]*node{"": root}, definitions: map[string][]*node{}, bases: map[*node]*url.URL{}}
	x.add(root, new(url.URL))
	return x
}

// add records the names in s. It removes the ids that 2020-12 does not take.
func (x *index) add(s *node, base *url.URL) {
	for _, keyword := range []string{"id", "$id"} {
		id := s.get(keyword)
		if !id.is(kindString) {
			continue
		}
		address, err := base.Parse(id.text)
		if err == nil && x.byURL[address.String()] == nil {
			x.byURL[address.String()] = s
		}
		if err == nil && keyword == "$id" && address.IsAbs() && address.Fragment == "" {
			base = address
		} else {
			s.remove(keyword)
		}
	}
	for _, anchor := range append(s.get("$anchor").strings(), s.get("$dynamicAnchor").strings()...) {
		x.byURL[base.ResolveReference(&url.URL{Fragment: anchor}).String()] = s
	}
	for _, m := range slices.Concat(s.get("$defs").fields(), s.get("definitions").fields()) {
		x.definitions[m.name] = append(x.definitions[m.name], m.value)
	}
	if ref := s.get("$ref"); ref.is(kindString) {
		x.bases[ref] = base
	}
	for _, child := range subschemas(s) {
		x.add(child, base)
	}
}

// resolve returns the schema that a reference names, or nil.
func (x *index) resolve(ref *node) *node {
	address, err := x.bases[ref].Parse(ref.text)
	if err != nil {
		return nil
	}
	if named := x.byURL[address.String()]; named != nil || !strings.HasPrefix(address.Fragment, "/") {
		return named
	}
	pointer := jsontext.Pointer(address.Fragment)
	address.Fragment, address.RawFragment = "", ""
	return x.byURL[address.String()].at(pointer)
}

// at returns the value that a pointer names, or nil.
func (n *node) at(pointer jsontext.Pointer) *node {
	for token := range pointer.Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(n.elements()) {
			n = n.items[i]
		} else {
			n = n.get(token)
		}
	}
	return n
}

// link resolves the references of a schema. One that looks for a definition in
// the wrong place gets the definition of that name, if there is only one.
func link(root *node) links {
	x, found := newIndex(root), links{}
	for ref := range x.bases {
		target := x.resolve(ref)
		folder, name := path.Split(ref.text)
		misplaced := slices.Contains([]string{"#/$defs/", "#/definitions/", "#/components/schemas/"}, folder)
		if named := x.definitions[name]; target == nil && misplaced && len(named) == 1 {
			target = named[0]
		}
		if target != nil {
			found[ref] = target
		}
	}
	return found
}

// update rewrites the references that no longer lead to their schemas.
func (l links) update(root *node) {
	if len(l) == 0 {
		return
	}
	x, pointers := newIndex(root), map[*node]string{}
	var locate func(s *node, pointer string)
	locate = func(s *node, pointer string) {
		pointers[s] = pointer
		for step, child := range subschemas(s) {
			locate(child, pointer+step)
		}
	}
	locate(root, "")
	for ref := range x.bases {
		if pointer, placed := pointers[l[ref]]; placed && x.resolve(ref) != l[ref] {
			ref.text = "#" + (&url.URL{Fragment: pointer}).EscapedFragment()
		}
	}
}

// checkLoops refuses a reference that comes back to itself without going into
// a member or an item, since the validator would follow it for ever.
func (l links) checkLoops() error {
	onPath := map[*node]bool{} // false once a schema is known to have no loop
	var loops func(s *node) bool
	loops = func(s *node) bool {
		if open, seen := onPath[s]; seen || s == nil {
			return open
		}
		onPath[s] = true
		next := []*node{l[s.get("$ref")], s.get("not"), s.get("if"), s.get("then"), s.get("else")}
		next = slices.Concat(next, s.get("allOf").elements(), s.get("anyOf").elements(), s.get("oneOf").elements())
		for _, m := range s.get("dependentSchemas").fields() {
			next = append(next, m.value)
		}
		onPath[s] = slices.ContainsFunc(next, loops)
		return onPath[s]
	}
	for _, target := range l {
		if loops(target) {
			return errors.New("a $ref refers to itself")
		}
	}
	return nil
}
