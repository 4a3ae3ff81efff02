// Package provider has no code of its own. Its subpackages implement
// model.Model: openai (Chat Completions, Responses and compatible servers),
// anthropic and gemini. The tests here hold all of them to one contract.
package provider
