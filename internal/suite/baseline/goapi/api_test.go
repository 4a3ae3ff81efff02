// Package goapi checks the exported Go API against its baseline. It is a module
// of its own, so that apidiff stays out of Heddle's go.mod.
package goapi

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const (
	module = "github.com/heddle/heddle"
	root   = "../../../.."
	// baseline has the export data of each public package, under its import path.
	baseline = "../testdata/api.zip"
)

var update = flag.Bool("update", false, "record additions in the baseline")

func TestThePromisedAPIIsKept(t *testing.T) {
	promised, err := os.ReadFile(baseline)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	current := pack(t, publicPackages(t))
	var broken, added []string
	for _, change := range apidiff.ModuleChanges(unpack(t, promised), unpack(t, current)).Changes {
		if change.Compatible {
			added = append(added, change.Message)
		} else {
			broken = append(broken, change.Message)
		}
	}
	switch {
	case len(broken) > 0:
		t.Errorf("this breaks programs written against a release:\n%s", strings.Join(broken, "\n"))
	case len(added) > 0 && *update:
		must(t, os.WriteFile(baseline, current, 0o644))
	case len(added) > 0:
		t.Errorf("nothing breaks, but the baseline is out of date: run go generate ./internal/suite/baseline\n%s", strings.Join(added, "\n"))
	}
}

func publicPackages(t *testing.T) (public []*types.Package) {
	all, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedFiles}, "./...")
	must(t, err)
	var paths []string
	for _, p := range all {
		if p.Name != "main" && len(p.GoFiles) > 0 && !strings.Contains(p.PkgPath+"/", "/internal/") {
			paths = append(paths, p.PkgPath)
		}
	}
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes | packages.NeedImports | packages.NeedDeps}, paths...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatal("the public packages do not compile")
	}
	for _, p := range loaded {
		public = append(public, p.Types)
	}
	packages.Visit(loaded, nil, hollowOut)
	slices.SortFunc(public, func(a, b *types.Package) int { return strings.Compare(a.Path(), b.Path()) })
	return public
}

// hollowOut drops the fields of another module's structs, which would be most of
// the baseline. Apidiff needs only their names, and whether they are comparable.
func hollowOut(p *packages.Package) {
	if strings.HasPrefix(p.PkgPath, module) {
		return
	}
	scope := p.Types.Scope()
	for _, name := range scope.Names() {
		named, ok := scope.Lookup(name).Type().(*types.Named)
		if !ok || named.Obj() != scope.Lookup(name) {
			continue
		}
		if _, isStruct := named.Underlying().(*types.Struct); isStruct {
			var fields []*types.Var
			if !types.Comparable(named) {
				fields = append(fields, types.NewField(token.NoPos, p.Types, "_", types.NewSlice(types.Typ[types.Int]), false))
			}
			named.SetUnderlying(types.NewStruct(fields, nil))
		}
	}
}

func pack(t *testing.T, public []*types.Package) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, p := range public {
		entry, err := archive.Create(p.Path())
		must(t, err)
		// With an empty file set, the data holds no file name or line.
		must(t, gcexportdata.Write(entry, token.NewFileSet(), p))
	}
	must(t, archive.Close())
	return packed.Bytes()
}

func unpack(t *testing.T, packed []byte) *apidiff.Module {
	m := &apidiff.Module{Path: module}
	if len(packed) == 0 {
		return m
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	must(t, err)
	for _, file := range archive.File {
		entry, err := file.Open()
		must(t, err)
		p, err := gcexportdata.Read(entry, token.NewFileSet(), map[string]*types.Package{}, file.Name)
		must(t, errors.Join(err, entry.Close()))
		m.Packages = append(m.Packages, p)
	}
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
