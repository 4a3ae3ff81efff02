package jinja

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/builtins"
	structures "github.com/nikolalohinski/gonja/v2/builtins/control_structures"
	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"
	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/parser"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

const (
	// maxSteps counts tags parsed, files included, macros called and turns of loops.
	maxSteps = 100_000
	// maxFrames and maxTagTokens keep gonja from overflowing the stack, which would end the process.
	maxFrames      = 2000
	maxTagTokens   = 5000
	maxOutputBytes = 64 << 20
)

// rendering is one use of a template: its loader, its output, and the count of
// its work. It stops at a limit by panicking, which no "ignore missing" or
// default filter can swallow.
type rendering struct {
	*Template
	settings *config.Config
	sources  []string
	steps    int
	output   strings.Builder
}

func (r *rendering) step() {
	if r.steps++; r.steps > maxSteps {
		panic(fmt.Sprintf("it takes more than %d steps", maxSteps))
	}
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		panic("it nests too deeply: does a macro or an include lead back to itself?")
	}
}

func (r *rendering) Write(text []byte) (int, error) {
	if r.output.Len()+len(text) > maxOutputBytes {
		panic(fmt.Sprintf("its text is over %d MiB", maxOutputBytes>>20))
	}
	return r.output.Write(text)
}

// Resolve and Inherit leave names as they are: as in Jinja, all start at the template's folder.
func (r *rendering) Resolve(name string) (string, error)    { return name, nil }
func (r *rendering) Inherit(string) (loaders.Loader, error) { return r, nil }

func (r *rendering) Read(name string) (io.Reader, error) {
	r.step()
	text, err := r.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %q", name)
	} else if err != nil {
		panic(fmt.Sprintf("cannot include %q: %v", name, err))
	}
	if !slices.Contains(r.sources, text) {
		r.checkTags(text)
		r.sources = append(r.sources, text)
	}
	return strings.NewReader(text), nil
}

func (r *rendering) checkTags(text string) {
	length := 0
	for stream := tokens.LexAll(text, r.settings); !stream.End(); stream.Next() {
		token := stream.Current()
		if length++; token.Type == tokens.VariableBegin || token.Type == tokens.BlockBegin || token.Type == tokens.CommentBegin {
			length = 0
		} else if length > maxTagTokens {
			panic(fmt.Sprintf("line %d: the tag has more than %d parts", token.Line, maxTagTokens))
		}
	}
}

func (r *rendering) environment() *exec.Environment {
	tags := exec.NewControlStructureSet(map[string]parser.ControlStructureParser{}).Update(builtins.ControlStructures)
	counted := map[string]parser.ControlStructureParser{}
	for _, name := range []string{"autoescape", "block", "call", "filter", "for", "if", "macro", "set", "trans", "with"} {
		if parse, ok := tags.Get(name); ok {
			counted[name] = r.counting(parse)
		}
	}
	globals := exec.EmptyContext().Update(builtins.GlobalFunctions)
	globals.Set("range", boundedRange)
	return &exec.Environment{
		Context: globals, Tests: builtins.Tests, Filters: orderedFilters(), Methods: orderedMethods(),
		ControlStructures: tags.Update(exec.NewControlStructureSet(counted)),
	}
}

// counting wraps the parser of a tag that has a body. A body that can run more
// than once gets a step at its start.
func (r *rendering) counting(parse parser.ControlStructureParser) parser.ControlStructureParser {
	return func(p, args *parser.Parser) (nodes.ControlStructure, error) {
		r.step()
		name := args.Current().Val
		tag, err := parse(p, args)
		if err != nil {
			return nil, err
		}
		var body *nodes.Wrapper
		switch tag := tag.(type) {
		case *structures.MacroControlStructure:
			body = tag.Wrapper
		case *structures.ForControlStructure:
			body = tag.BodyWrapper
		case *structures.BlockControlStructure:
			body = p.Template.Blocks[name]
		}
		if body != nil {
			step := &nodes.ControlStructureBlock{Location: tag.Position(), ControlStructure: stepTag{tag, r}}
			body.Nodes = slices.Insert(body.Nodes, 0, nodes.Node(step))
		}
		return tag, nil
	}
}

type stepTag struct {
	nodes.ControlStructure
	rendering *rendering
}

func (s stepTag) Execute(*exec.Renderer, *nodes.ControlStructureBlock) error {
	s.rendering.step()
	return nil
}

// boundedRange replaces gonja's range, which has no limit and can leave a goroutine behind.
func boundedRange(params *exec.VarArgs) ([]int, error) {
	bounds := []int{0, 0, 1}
	if n := len(params.Args); n < 1 || n > 3 || slices.ContainsFunc(params.Args, func(v *exec.Value) bool { return !v.IsInteger() }) {
		return nil, errors.New("it takes one to three whole numbers")
	}
	for i, arg := range params.Args {
		bounds[i] = arg.Integer()
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if len(params.Args) == 1 {
		start, stop = 0, start
	}
	if step == 0 {
		return nil, errors.New("its step cannot be 0")
	}
	numbers := []int{}
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if numbers = append(numbers, i); len(numbers) > maxSteps {
			return nil, fmt.Errorf("it has more than %d numbers", maxSteps)
		}
	}
	return numbers, nil
}
