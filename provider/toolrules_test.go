package provider_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/heddle/heddle/internal/testkit/apitest"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	"github.com/heddle/heddle/model"
)

// awkward has something for each server to refuse.
var awkward = model.Tool{Name: "list_orders", Parameters: []byte(`{"type":"object","required":["$filter"],"properties":{
	"$filter":{"type":"string","description":"Which ones."},
	"email":{"type":"string","format":"email","pattern":"^(?!x)"},
	"size":{"type":["integer","null"],"exclusiveMinimum":0},
	"point":{"type":"array","prefixItems":[{"type":"number"},{"type":"number"}]},
	"order":{"anyOf":[{"const":"up"},{"const":"down"},{"type":"null"}]},
	"trees":{"type":"array","items":{"$ref":"#/$defs/tree"}}},
	"$defs":{"tree":{"type":"object","properties":{"ids[]":{"type":"string"},"left":{"$ref":"#/$defs/tree"}}}}}`)}

// shop returns a request with n sound tools, each with a pattern.
func shop(n int) *model.Request {
	req := pt.Hello()
	for i := range n {
		req.Tools = append(req.Tools, model.Tool{
			Name: fmt.Sprint("mcp__shop__t", i), Parameters: []byte(`{"type":"object","properties":{"id":{"type":"string","pattern":"^a$"}}}`),
		})
	}
	return req
}

// refusing refuses the first tool whose name has the word "bad", whatever its schema.
func refusing(words string) func(*apitest.Request) string {
	return func(r *apitest.Request) string {
		i := slices.IndexFunc(r.Tools, func(name string) bool { return strings.Contains(name, "bad") })
		if i < 0 {
			return ""
		}
		return strings.NewReplacer("INDEX", fmt.Sprint(i), "PLACE", fmt.Sprint(i+1), "NAME", r.Tools[i]).Replace(words)
	}
}

func TestRefusedKeysGetAliasesThatOnlyTheModelSees(t *testing.T) {
	eachFormat(t, func(t *testing.T, f format) {
		p := newPicky(t, f, 400, func(r *apitest.Request) string {
			return when(bytes.Contains(r.Body, []byte(`"$filter"`)) || bytes.Contains(r.Body, []byte(`"ids[]"`)),
				"tools.1.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'")
		})
		req := shop(1)
		req.Tools, req.Memo = append(req.Tools, awkward), new(model.Memo)
		got := p.learn(t, req)
		filter, ids := regexp.MustCompile(`_filter_\w+`).Find(got.Body), regexp.MustCompile(`ids___\w+`).Find(got.Body)
		pt.Contains(t, string(got.Body), fmt.Sprintf(`"required":[%q]`, filter), "Which ones. (This stands for $filter.)", `"pattern":"^(?!x)"`)

		p.answer = apitest.Calling(awkward.Name, fmt.Sprintf(`{%q:"new","trees":[{"left":{%q:"7"}}]}`, filter, ids))
		reply := pt.Assistant(p.ask(t, req).reply.Parts...)
		if arguments := reply.Parts[0].Call.Arguments; arguments != `{"$filter":"new","trees":[{"left":{"ids[]":"7"}}]}` {
			t.Errorf("arguments = %s", arguments)
		}
		req.Messages = append(req.Messages, reply, pt.Results(reply))
		if echoed := p.ask(t, req).Messages[1].Calls[0].Arguments; echoed != p.answer.Calls[0].Arguments {
			t.Errorf("the history has %s", echoed)
		}
	})
}

func TestRefusedSchemaGivesWayNoFurtherThanItMust(t *testing.T) {
	const basic = `{"type":"object","properties":{"_filter_ALIAS":{"type":"string","description":"Which ones. (This stands for $filter.)"},` +
		`"email":{"type":"string"},"size":{"type":"integer"},"point":{"type":"array","items":{"type":"number"}},` +
		`"order":{"type":"string","enum":["up","down"]},"trees":{"type":"array","items":{"type":"object","properties":{` +
		`"ids___ALIAS":{"type":"string","description":"(This stands for ids[].)"},"left":{"type":"object"}}}}},"required":["_filter_ALIAS"]}`
	for _, test := range []struct{ refused, words, want string }{
		{`"format"`, "Invalid schema for function 'list_orders': 'email' is not a valid format.", `"exclusiveMinimum"`},
		{`"pattern":"^(?!`, "Invalid JSON schema: regex lookaround is not supported. Found at $.properties.email.pattern.", "It must match ^(?!x)"},
		{`"pattern":"^(?!`, "Failed to initialize samplers: failed to parse grammar", "It must match ^(?!x)"},
		{`"$ref"`, `Invalid JSON payload received. Unknown name "$ref" at 'tools[0].function_declarations[2].parameters': Cannot find field.`, basic},
		{`["integer"`, "json: cannot unmarshal array into Go struct field .tools.function.parameters.properties.type of type string", basic},
		{`"$ref"`, "Request contains an invalid argument.", basic},
		{`"$ref"`, "Invalid schema for function 'list_orders': In context=('properties', 'output_format', 'images'), at most 1.", basic},
		{`"prefixItems"`, "Unsupported JSON schema fields: {'prefixItems'}", basic},
	} {
		p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(bytes.Contains(r.Body, []byte(test.refused)), test.words) })
		req := shop(2)
		req.Tools = append(req.Tools, awkward)
		got := p.learn(t, req)
		pt.Contains(t, regexp.MustCompile(`_[0-9a-f]{10}"`).ReplaceAllString(string(got.Body), `_ALIAS"`), test.want)
		if len(got.Tools) != 3 || got.attempts > 6 || strings.Contains(got.warnings, awkward.Name) != (test.want == basic) {
			t.Errorf("%s: tools %v after %d attempts, warnings %q", test.words, got.Tools, got.attempts, got.warnings)
		}
	}
}

func TestToolThatIsRefusedInAnyFormIsLeftOutAndNamed(t *testing.T) {
	for words, most := range map[string]int{
		"Invalid schema for function 'NAME': no.":                                                             3,
		"Invalid 'tools[INDEX].function.description': string too long. Expected maximum length 10.":           3,
		"tools.INDEX.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12":    3,
		"* GenerateContentRequest.tools[0].function_declarations[INDEX].parameters.properties: missing field": 3,
		"The json schema definition at toolConfig.tools.INDEX.toolSpec.inputSchema is invalid.":               3,
		"Value at 'toolConfig.tools.PLACE.member.toolSpec.description' failed to satisfy constraint":          3,
		"Tool INDEX function has invalid 'parameters' schema":                                                 3,
		"invalid JSON schema for tool NAME, tools[INDEX].function.parameters: compilation failed":             3,
		`{"detail":[{"loc":["body","tools","list[Tool]",INDEX,"function","parameters"],"msg":"no"}]}`:         3,
		"body.tools.INDEX.function: Extra inputs are not permitted":                                           3,
		"Unable to submit request because `NAME` functionDeclaration `parameters.f` schema didn't specify it": 3,
		"Tool 'NAME' has an unsupported keyword: 'not'":                                                       3,
		"The tool at position INDEX is invalid":                                                               3,
		"Invalid function schema.":                                                                            18,
		"JSON schema conversion failed.":                                                                      18,
	} {
		p := newPicky(t, chatFormat, 400, refusing(words))
		req := shop(64)
		req.Tools[41].Name = "bad"
		got := p.ask(t, req)
		if len(got.Tools) != 63 || got.attempts > most+1 || bytes.Count(got.Body, []byte(`"pattern"`)) != 63 || strings.Count(got.warnings, "\n") != 1 {
			t.Errorf("%s: %d tools after %d attempts, warnings %q", words, len(got.Tools), got.attempts, got.warnings)
		}
		pt.Contains(t, p.ask(t, req).warnings, "the tool bad is left out", "!mcp__")
	}
}

func TestManyBadToolsDoNotStopARequest(t *testing.T) {
	eachWording(t, []string{"tools.INDEX.custom.input_schema: JSON schema is invalid", "Invalid function schema."}, func(t *testing.T, words string) {
		req := shop(60)
		for i := 0; i < 60; i += 2 {
			req.Tools[i].Name += "bad"
		}
		got := newPicky(t, chatFormat, 400, refusing(words)).learn(t, req)
		if len(got.Tools) != 30 || got.attempts > 2*60+6 {
			t.Errorf("%d tools after %d attempts", len(got.Tools), got.attempts)
		}
	})
}

func TestRefusalStandsIfLeavingOutToolsIsNoAnswer(t *testing.T) {
	eachWording(t, []string{"tools.0.custom.input_schema: Extra inputs are not permitted", "Invalid function schema."}, func(t *testing.T, words string) {
		everyTool := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(len(r.Tools) > 0, words) })
		pt.Fail(t, everyTool, shop(3), model.FailureInvalid, words)
		pt.Fail(t, everyTool, shop(200), model.FailureInvalid, words)
		if n := len(everyTool.server.Requests()); n > 50 {
			t.Errorf("%d requests", n)
		}

		forced := shop(3)
		forced.Tools[0].Name, forced.ToolChoice = "bad", "bad"
		pt.Fail(t, newPicky(t, chatFormat, 400, refusing(words)), forced, model.FailureInvalid, words)
	})
}

func TestPassingRefusalTeachesNothingOfSchemas(t *testing.T) {
	for refusals := range int32(4) {
		var seen atomic.Int32
		p := newPicky(t, chatFormat, 400, func(*apitest.Request) string {
			return when(seen.Add(1) <= refusals, "Request contains an invalid argument.")
		})
		req := shop(1)
		req.Tools = append(req.Tools, awkward)
		if got := p.ask(t, req); refusals <= 1 {
			pt.Contains(t, string(got.Body), `"$filter"`)
		}
		pt.Contains(t, string(p.ask(t, req).Body), `"$filter"`, `"pattern"`)
	}
}

func TestServerThatRefusesEverythingIsGivenUpOn(t *testing.T) {
	refusals := []string{
		"Invalid function schema.", "tools.0.input_schema is invalid", "Too many tools.", "Too many images.", "roles must alternate",
		"reasoning_content is missing", "reasoning_content is unsupported", "Invalid signature", "System role not supported",
	}
	rapid.Check(t, func(r *rapid.T) {
		cycle := rapid.SliceOfN(rapid.SampledFrom(refusals), 1, 6).Draw(r, "refusals")
		var seen atomic.Int32
		p := newPicky(t, chatFormat, 400, func(*apitest.Request) string {
			n := int(seen.Add(1))
			return when(n <= 60, cycle[n%len(cycle)])
		})
		req := afterCall(picture, picture, picture)
		req.System, req.Tools = "Be brief.", append(shop(2).Tools, awkward)
		if got := pt.Collect(t.Context(), p, req); got.Err == nil {
			r.Fatal("it went on for 60 requests")
		}
	})
}

func TestBadToolDoesNotCostAnotherSessionItsNamesake(t *testing.T) {
	p := newPicky(t, chatFormat, 400, func(r *apitest.Request) string {
		return when(bytes.Contains(r.Body, []byte("poison")), "Invalid schema for function 'find'")
	})
	var sessions sync.WaitGroup
	for i := range 8 {
		sessions.Go(func() {
			key := []string{"poison", "sound"}[i%2]
			req := shop(1)
			req.Tools = append(req.Tools, model.Tool{Name: "find", Parameters: fmt.Appendf(nil, `{"properties":{%q:{"type":"string"}}}`, key)})
			for range 3 {
				got := pt.Collect(t.Context(), p, req)
				if got.Err != nil || bytes.Contains(got.Wire.Params, []byte("find")) != (key == "poison") {
					t.Errorf("the %s tool: error %v with %s", key, got.Err, got.Wire.Params)
				}
			}
		})
	}
	sessions.Wait()
}

func TestToolsPastTheCountAreLeftOutAndNamed(t *testing.T) {
	eachWording(t, []string{
		"Invalid 'tools': array too long. Expected an array with maximum length 5, but got an array with length 10 instead.",
		"The GenerateContentRequest proto is invalid:\n  * tools[0].function_declarations: [FIELD_INVALID] At most 5 function declarations can be specified.",
		"You may not include more than 5 tools in your request.",
		"'tools' : maximum number of items is 5",
		"Maximum tools limit reached. 10 tools have been provided but the maximum is 5.",
		"Tool count 10 exceeds maximum 5",
		"A maximum of 5 tool schemas is allowed",
		"tools must contain between 1 and 5 items",
		"Too many tools.",
	}, func(t *testing.T, words string) {
		req := shop(8)
		req.Tools = append(req.Tools, model.Tool{Name: "read_file"}, model.Tool{Name: "tool_search"})
		call := pt.Assistant(pt.Call("a", "mcp__shop__t5", "{}"))
		req.Messages, req.ToolChoice = append(req.Messages, call, pt.Results(call)), "mcp__shop__t7"
		got := newPicky(t, chatFormat, 400, func(r *apitest.Request) string { return when(len(r.Tools) > 5, words) }).learn(t, req)
		if want := []string{"mcp__shop__t0", "mcp__shop__t5", "mcp__shop__t7", "read_file", "tool_search"}; !slices.Equal(got.Tools, want) {
			t.Errorf("tools = %v", got.Tools)
		}
		pt.Contains(t, got.warnings, "t1", "t2", "t3", "t4", "t6", "!t0", "!t5")
	})
}

func TestAliasedToolIsDescribedByItsName(t *testing.T) {
	names := []string{"mcp__shop__查询订单", "mcp__" + strings.Repeat("warehouse-", 6) + "__items_delete"}
	eachFormat(t, func(t *testing.T, f format) {
		req := pt.Hello()
		req.Tools = []model.Tool{{Name: names[0], Description: "Finds."}, {Name: names[1]}, {Name: "plain"}}
		got := newPicky(t, f, 400, func(*apitest.Request) string { return "" }).ask(t, req)
		pt.Contains(t, string(got.Body), names[0]+".) Finds.", names[1], "!This is plain")
	})
}
