package hostpath

import (
	"slices"
	"strings"
)

// IsSecretName matches .env, .env.local, .env~, .envrc, prod.env and the like,
// but not the templates that projects commit.
func IsSecretName(name string) bool {
	name = plainName(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".-_~", r) })
	if len(words) == 0 || slices.ContainsFunc(words, isTemplateWord) {
		return false
	}
	return name[0] == '.' && (words[0] == "env" || words[0] == "envrc") || strings.HasSuffix(name, ".env")
}

func isTemplateWord(word string) bool {
	return word == "example" || word == "sample" || word == "template" || word == "dist"
}

// IsGitName matches .git, however it is spelled.
func IsGitName(name string) bool { return plainName(name) == ".git" }

// plainName drops what some file systems ignore: case, a stream's name, and final dots and spaces.
func plainName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	return strings.ToLower(strings.TrimRight(name, ". "))
}
