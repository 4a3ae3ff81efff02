package subagent_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/plugintest"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
	"github.com/heddle/heddle/toolkit/subagent"
)

func TestWhatTheParentMayNotDoTheChildMayNot(t *testing.T) {
	denied := tool.Tool{Name: "pay", Policy: tool.Always(tool.Deny)}
	for name, restrict := range map[string]func(*family){
		"policy":      func(f *family) { f.parentOpts.Policy = only("pay", tool.Deny) },
		"tool":        func(f *family) { f.parentOpts.Tools = []tool.Tool{denied} },
		"plugin tool": func(f *family) { f.parentOpts.Plugins = []plugin.Plugin{{Name: "p", Tools: []tool.Tool{denied}}} },
		"guard": func(f *family) {
			f.parentOpts.Plugins = []plugin.Plugin{{Name: "p", Hooks: []plugin.Hook{plugin.ToolCall.Handle(func(_ context.Context, call *tool.Call) error {
				if call.Name == "pay" && call.SessionID == plugintest.SessionID {
					return errors.New("not in this session")
				}
				return nil
			})}}}
		},
		"session's tool": func(f *family) {
			f.parentOpts.SetupSession = func(_ context.Context, _ *heddle.Session, setup *heddle.SessionSetup) error {
				setup.Tools = []tool.Tool{denied}
				return nil
			}
		},
		"withheld tool": func(f *family) {
			f.parentOpts.Tools = []tool.Tool{{Name: "pay"}}
			_, err := f.start().parent.Sessions().Create(t.Context(), heddle.SessionOptions{ID: "narrow", Tools: []string{"helper"}})
			expect.NoError(t, err)
		},
		"another store": func(f *family) {
			f.parentOpts.Policy, f.childOpts.ID, f.childOpts.Store = only("pay", tool.Deny), "", nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			restrict(f)
			if narrow, err := f.start().parent.Sessions().Get(t.Context(), "narrow"); err == nil {
				f.session = narrow
			}
			f.expect(f.run(), "The call was denied", 0, 2020)
		})
	}
}

func TestAGrandparentsPolicyBindsAndItsApprovalPassesDown(t *testing.T) {
	f := newFamily(t)
	grandchild := f.childOpts
	grandchild.ID = "grandchild"
	f.childOpts.Tools, f.childOpts.Model = nil, script(100, delegates)
	f.childOpts.Plugins = []plugin.Plugin{subagent.New(subagent.Child{Name: "helper", Agent: plugintest.Agent(t, grandchild)})}
	f.parentOpts.Policy = only("pay", tool.Confirm)
	f.expect(f.answer(f.start().run(), "pay", approve), "paid", 1, 2220)
}

// orphan interrupts a child that is about to pay, and resumes it with no parent.
func orphan(t *testing.T) *family {
	gate := plugintest.NewGate()
	f := newFamily(t, gate.Before(calls("pay")))
	f.parentOpts.Policy = only("pay", tool.Confirm)
	plugintest.Start(t, f.start().session, "go")
	gate.Await(t)
	f.interrupt()
	gate.Open()
	f.child = plugintest.Agent(t, f.childOpts)
	expect.NoError(t, f.child.Recover(t.Context()))
	time.Sleep(10 * time.Second)
	return f
}

func TestAChildThatIsRecoveredOnItsOwnStaysBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := orphan(t)
		expect.NoError(t, f.child.Close(t.Context())) // which leaves the call open
		f.child = plugintest.Agent(t, f.childOpts)
		expect.NoError(t, f.child.Recover(t.Context()))
		time.Sleep(10 * time.Second)
		if result := f.startParent().childResult(); result.Phase != heddle.PhaseWaiting {
			t.Fatalf("got %+v", result)
		}
		f.expect(f.answer(f.resume(), "pay", approve), "paid", 1, 2020)
	})
}

func TestAChildWhoseParentNeverComesIsDenied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := orphan(t)
		f.expect(f.childResult(), "has not adopted", 0, 20)
	})
}

func TestAClosedParentsGuardsAreNotSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := plugintest.NewGate()
		f := newFamily(t, gate.Before(calls("pay")))
		f.parentOpts.Plugins = []plugin.Plugin{{Name: "p", Tools: []tool.Tool{{Name: "pay", Policy: tool.Always(tool.Deny)}}}}
		plugintest.Start(t, f.start().session, "go")
		gate.Await(t)
		plugintest.Interrupt(f.parent)
		gate.Open()
		time.Sleep(time.Hour)
		f.expect(f.startParent().resume(), "denied by policy", 0, 2020)
	})
}
