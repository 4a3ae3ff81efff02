package catalog

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// word matches what may be a model's name, with or without its provider.
var word = regexp.MustCompile(`\w[\w./@:-]*\w`)

// retiringModels returns the models in a text that have a retirement date. That
// is so whatever today's date, so the result changes only with the table.
func retiringModels(text string) (names []string) {
	for _, name := range word.FindAllString(text, -1) {
		// "GPT-5 and later" speaks of a generation, and "o1" may be a variable.
		if name != strings.ToLower(name) || !strings.ContainsAny(name, "-/") {
			continue
		}
		provider, model, _ := strings.Cut(name, "/")
		if tables()[provider] == nil {
			provider, model = "", name
		}
		if !Lookup(provider, model).Retires.IsZero() {
			names = append(names, name)
		}
	}
	return names
}

func TestRetiringModelsAreFoundInText(t *testing.T) {
	const text = "Use `gpt-5`, openai/o3 or {Model: \"gemini-2.5-flash\"}. Not GPT-5, o1 or gpt-6-luna, but deepseek/deepseek-chat."
	if got, want := retiringModels(text), []string{"gpt-5", "openai/o3", "gemini-2.5-flash", "deepseek/deepseek-chat"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The manual, the examples, messages and doc comments are where users find a name to copy.
func TestUsersAreShownNoRetiringModel(t *testing.T) {
	root, read := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		name := path.Base(file)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (file == "model/catalog" || slices.Contains([]string{".git", "dist", "node_modules", "testdata"}, name)):
			return fs.SkipDir
		case !slices.Contains([]string{".go", ".json", ".md", ".yaml"}, path.Ext(name)),
			strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "example"):
			return nil
		}
		text, err := fs.ReadFile(root, file)
		for _, model := range retiringModels(string(text)) {
			t.Errorf("%s names %s, which has a retirement date", file, model)
		}
		read++
		return err
	})
	if err != nil || read < 100 {
		t.Fatalf("read %d files: %v", read, err)
	}
}
