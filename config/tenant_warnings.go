package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/tools/builtin"
)

// tenantWarnings reads every tenant's files. One that is wrong fails only its own runs, so it is no error.
func (f *File) tenantWarnings() (warnings []string) {
	if f.keys.Tenants == nil {
		return nil
	}
	if err := f.checkFamilyModels(); err != nil {
		warnings = append(warnings, fmt.Sprintf("Only tenants with a model of their own can be answered: %v.", err))
	}
	entries, _ := os.ReadDir(f.keys.Tenants.Path) // loading has read it
	for _, entry := range entries {
		if name, found := strings.CutSuffix(entry.Name(), ".yml"); found {
			warnings = append(warnings, fmt.Sprintf("%s is not a tenant's file: rename it to %s.yaml.", filepath.Join(f.tenantsName, entry.Name()), name))
		}
	}
	loaded := map[string]*tenantFile{}
	for _, name := range f.tenantNames() {
		t, err := f.loadTenant(name)
		if err == nil {
			err = t.checkSpecialists()
		}
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("The runs of tenant %s will fail: %v", name, err))
			continue
		}
		loaded[name] = t
		for _, warning := range t.ownWarnings() {
			warnings = append(warnings, "Tenant "+name+": "+warning)
		}
	}
	return append(warnings, f.workspaceWarnings(loaded)...)
}

func (t *tenantFile) ownWarnings() []string {
	warnings := slices.Clone(t.warnings)
	if t.own.Model != nil {
		warnings = append(warnings, t.modelWarnings()...)
		for _, e := range t.endpoints() {
			if err := t.checkKey(e); err != nil {
				warnings = append(warnings, fmt.Sprintf("The model %s/%s cannot answer: %v.", e.Provider, e.Name, err))
			}
		}
	}
	if t.own.Permissions.Workspace == "" && t.offers(writeTool, editTool, execTool) {
		warnings = append(warnings, "Other tenants can read the files that it writes: give it a permissions.workspace.")
	}
	return warnings
}

// checkSpecialists reports one whose tools cannot work in the tenant's workspace.
func (t *tenantFile) checkSpecialists() error {
	for _, member := range t.team[1:] {
		if _, err := t.toolsFor(member); err != nil {
			return err
		}
	}
	return nil
}

// checkKey is checkEndpoint for a model that will not get the key in the process's environment.
func (t *tenantFile) checkKey(e endpoint) error {
	variable := e.open(t.getenv).APIKeyEnv()
	expected := e.APIKeyEnv != "" || e.BaseURL == "" && os.Getenv(variable) != "" && !e.hasKeyHeader() && e.site(t.getenv).Credentials == nil
	if expected && t.env[variable] == "" {
		return fmt.Errorf("set %s in %s.env, since a tenant's key comes from nowhere else", variable, strings.TrimSuffix(filepath.Base(t.path), ".yaml"))
	}
	return t.checkEndpoint(e)
}

// offers reports whether the tenant has one of the built-in tools, under any agent of the team.
func (t *tenantFile) offers(tools ...string) bool {
	var offered []string
	for _, member := range t.team {
		offered = append(offered, member.keys.Tools.Builtin...)
	}
	return slices.ContainsFunc(offered, func(name string) bool {
		name = builtin.ToolName(name)
		return slices.Contains(tools, name) && !slices.ContainsFunc(t.own.Tools.Without, func(pattern string) bool { return matches(pattern, name) })
	})
}

// workspaceWarnings reports each tenant whose own workspace is, or lies in, one that another tenant's tools read.
func (f *File) workspaceWarnings(tenants map[string]*tenantFile) (warnings []string) {
	names := slices.Sorted(maps.Keys(tenants))
	owned, readers := map[string]string{}, map[string][]string{}
	for _, name := range names {
		t, folder := tenants[name], f.Workspace()
		if t.own.Permissions.Workspace != "" {
			folder = t.Workspace()
		}
		folder, _ = filepath.EvalSymlinks(folder) // loading has found it
		if t.own.Permissions.Workspace != "" {
			owned[name] = folder
		}
		if t.offers("read_file", "list_files", "grep_search", editTool, execTool) {
			readers[folder] = append(readers[folder], name)
		}
	}
	for _, name := range names {
		for folder, below := owned[name], ""; folder != below; folder, below = filepath.Dir(folder), folder {
			if i := slices.IndexFunc(readers[folder], func(reader string) bool { return reader != name }); i >= 0 {
				warnings = append(warnings, fmt.Sprintf("Tenant %s: Its workspace lies in that of tenant %s, who can read it.", name, readers[folder][i]))
				break
			}
		}
	}
	return warnings
}
