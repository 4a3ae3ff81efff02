package heddle_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/testkit/expect"
)

const module = "github.com/heddle/heddle"

// layers lists the public packages from the top down, by their first folder.
// A package may import those below it, and others in its own folder.
var layers = []string{
	"examples", "cmd", "config", "server", "client", "cluster", "telemetry", "heddletest", "toolkit", "",
	"provider", "store", "schedule", "plugin", "window", "tool", "journal", "state", "model",
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	expect.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func TestImportsPointDownwards(t *testing.T) {
	folder := func(path string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "/")
		return first
	}
	// Deps is transitive, so an import through internal/ counts too.
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...") {
		paths := strings.Fields(line)
		if folder(paths[0]) == "internal" {
			continue
		}
		layer := slices.Index(layers, folder(paths[0]))
		if layer < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, path := range paths[1:] {
			if strings.HasPrefix(path, module) && folder(path) != "internal" && slices.Index(layers, folder(path)) < layer {
				t.Errorf("%s imports %s, which is above it", paths[0], path)
			}
		}
	}
}

func TestAProgramWithOneProviderLinksAtMostSixModules(t *testing.T) {
	for _, provider := range []string{"openai", "anthropic", "gemini"} {
		linked := map[string]bool{}
		for _, path := range goList(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./provider/"+provider) {
			linked[path] = true
		}
		delete(linked, module)
		delete(linked, "")
		if len(linked) > 6 {
			t.Errorf("with %s it links %q", provider, slices.Sorted(maps.Keys(linked)))
		}
	}
}

func TestOnlyACloudsOwnPackageLinksItsSDK(t *testing.T) {
	sdks := map[string]string{"awsauth": "github.com/aws/", "azureauth": "github.com/Azure/", "googleauth": "golang.org/x/oauth2/google"}
	for _, imported := range append(slices.Collect(maps.Keys(sdks)), "") {
		linked := strings.Join(goList(t, "-deps", "./config", "./provider/cloud/"+imported), " ")
		for owner, sdk := range sdks {
			if has := strings.Contains(linked, sdk); has != (owner == imported) {
				t.Errorf("with provider/cloud/%s, linking %s is %t", imported, sdk, has)
			}
		}
	}
}
