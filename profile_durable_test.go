package heddle_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/heddletest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/plugin"
	"github.com/heddle/heddle/tool"
)

// tenantDesk is an agent whose one tenant has a durable tool, which pays after an hour's sleep.
type tenantDesk struct {
	*harness
	model *heddletest.Model
	pay   tool.Tool
	// profile is nil while the resolver fails.
	profile  atomic.Pointer[heddle.Profile]
	resolves atomic.Int32
	// paid has the account of the payment, once it is made.
	paid atomic.Value
}

// eachWayToCall runs a test once the tool sleeps as the model's call, as a workflow and in the background.
func eachWayToCall(t *testing.T, test func(*testing.T, *tenantDesk)) {
	for _, way := range []string{"call", "workflow", "background"} {
		t.Run(way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newTenantDesk(t, way == "background")
				if way == "workflow" {
					expect.Value(d.session.Call(d.ctx, heddle.Workflow{Tool: "pay"}))(t)
				} else {
					d.send(heddle.Text("pay"))
				}
				time.Sleep(time.Minute)
				expect.Equal(t, len(d.events(heddle.EventCallPaused)), 1)
				test(t, d)
				for _, req := range d.model.Requests() {
					expect.Equal(t, req.EnvOnly && req.Env["KEY"] == "", true, "that the model has only the tenant's env")
				}
			})
		})
	}
}

func newTenantDesk(t *testing.T, background bool) *tenantDesk {
	d := &tenantDesk{}
	d.pay = simple("pay", func(ctx context.Context, c *tool.Call) (string, error) {
		if err := tool.Sleep(ctx, c, "notice", time.Hour); err != nil {
			return "", err
		}
		return tool.Step(ctx, c, "pay", func(context.Context, string) (string, error) {
			d.paid.Store(c.Env["ACCOUNT"])
			return "paid", nil
		})
	})
	d.pay.Durable, d.pay.Background = true, background
	d.model = heddletest.Always(func(ctx context.Context, req *model.Request) (*model.Reply, error) {
		if len(req.Messages) == 1 {
			return reply(call("pay", nil))(ctx, req)
		}
		return say("done")(ctx, req)
	})
	d.set(heddle.Profile{Tools: []tool.Tool{d.pay}, Env: map[string]string{"ACCOUNT": "old"}})
	d.harness = start(t, heddle.Options{
		Model: heddletest.NewModel(), Env: map[string]string{"KEY": "the operator's", "ACCOUNT": "the operator's"},
		Resolve: func(context.Context, map[string]string) (heddle.Profile, error) {
			d.resolves.Add(1)
			if profile := d.profile.Load(); profile != nil {
				return *profile, nil
			}
			return heddle.Profile{}, errors.New("the tenant's file has a typo")
		},
	}).as("acme")
	d.ctx = t.Context() // the harness's own ends within the hour
	return d
}

func (d *tenantDesk) set(profile heddle.Profile) {
	profile.Model = d.model
	d.profile.Store(&profile)
}

// outcome returns the result of the call, and not the handle that it got.
func (d *tenantDesk) outcome() string {
	ends := d.events(heddle.EventCallEnded)
	return ends[len(ends)-1].Call.Result.Text()
}

func TestADurableCallWakesWithItsTenantsNewProfile(t *testing.T) {
	eachWayToCall(t, func(t *testing.T, d *tenantDesk) {
		var plugins lifecycles
		d.set(heddle.Profile{Tools: []tool.Tool{d.pay}, Env: map[string]string{"ACCOUNT": "new"}, Plugins: []plugin.Plugin{plugins.plugin()}})
		time.Sleep(time.Hour)
		expect.Equal(t, d.paid.Load(), "new")
		expect.Equal(t, d.outcome(), "paid")
		expect.Equal(t, plugins.starts.Load() > 0 && plugins.stops.Load() == plugins.starts.Load(), true, "that the plugins ran and stopped")
	})
}

func TestADurableCallTakesNoStepOnceItsToolIsRevoked(t *testing.T) {
	guard := plugin.Plugin{Name: "guard", Hooks: []plugin.Hook{plugin.ToolCall.Handle(func(context.Context, *tool.Call) error {
		return errors.New("payments are frozen")
	})}}
	for name, c := range map[string]struct {
		profile heddle.Profile
		want    string
	}{
		"dropped":  {want: `no longer has the tool "pay"`},
		"withheld": {heddle.Profile{WithoutTools: []string{"p*"}}, `no longer has the tool "pay"`},
		"guarded":  {heddle.Profile{Plugins: []plugin.Plugin{guard}}, "payments are frozen"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayToCall(t, func(t *testing.T, d *tenantDesk) {
				profile := c.profile
				if name != "dropped" {
					profile.Tools = []tool.Tool{d.pay}
				}
				d.set(profile)
				time.Sleep(time.Hour)
				expect.Equal(t, d.paid.Load(), nil)
				expect.Contains(t, d.outcome(), c.want)
			})
		})
	}
}

func TestOpenCallsOutlastAResolverThatFails(t *testing.T) {
	eachWayToCall(t, func(t *testing.T, d *tenantDesk) {
		mended := d.profile.Swap(nil)
		time.Sleep(90 * time.Minute)
		expect.Equal(t, d.paid.Load(), nil)
		expect.Equal(t, d.resolves.Load() < 200, true, "that the tries are spaced out")
		d.profile.Store(mended)
		time.Sleep(20 * time.Minute)
		expect.Equal(t, d.paid.Load(), "old")
	})
}

func TestOpenCallsEndWhenTheResolverFailsForGood(t *testing.T) {
	eachWayToCall(t, func(t *testing.T, d *tenantDesk) {
		d.profile.Store(nil)
		time.Sleep(3 * time.Hour)
		info := expect.Value(d.session.Info(d.ctx))(t)
		expect.Equal(t, info.Phase, heddle.PhaseTerminal)
		expect.Equal(t, len(info.Background), 0)
		expect.Equal(t, d.paid.Load(), nil)
		ends := d.events(heddle.EventRunEnded)
		expect.Equal(t, ends[len(ends)-1].Result.Error.Message, "Resolve: the tenant's file has a typo")
	})
}

func TestAnAnswerOutlastsAResolverThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newTenantDesk(t, false)
		pay := answering("pay", "paid")
		pay.Policy = tool.Always(tool.Confirm)
		d.set(heddle.Profile{Tools: []tool.Tool{pay}})
		waiting := d.ask("pay")
		mended := d.profile.Swap(nil)
		run := expect.Value(d.session.Answer(d.ctx, waiting.Pending[0].ID, tool.Answer{Decision: tool.Approve}))(t)
		time.Sleep(10 * time.Minute)
		d.profile.Store(mended)
		ended(t, d.wait(run), heddle.StopCompleted, "")
		expect.Equal(t, d.outcome(), "paid")
	})
}

func TestAWorkflowCannotCallAToolThatItsTenantLacks(t *testing.T) {
	h := start(t, heddle.Options{
		Model: heddletest.NewModel(), Tools: []tool.Tool{answering("refund", "refunded")},
		Resolve: byTenant(func(tenant string) heddle.Profile {
			if tenant == "acme" {
				return heddle.Profile{Tools: []tool.Tool{answering("crm", "acme's records")}}
			}
			return heddle.Profile{WithoutTools: []string{"refund", "charge"}}
		}),
	})
	workflow := func(tenant, name string) heddle.Result {
		session := expect.Value(h.agent.Sessions().Create(h.ctx, heddle.SessionOptions{
			Meta: map[string]string{"tenant": tenant}, ExternalTools: []model.Tool{{Name: "charge"}},
		}))(t)
		return h.wait(expect.Value(session.Call(h.ctx, heddle.Workflow{Tool: name}))(t))
	}
	expect.Equal(t, workflow("acme", "crm").Text, "acme's records")
	for _, name := range []string{"crm", "refund", "charge"} {
		result := workflow("globex", name)
		ended(t, result, heddle.StopFailed, heddle.CodeToolFailed)
		expect.Equal(t, strings.Count(result.Error.Message, "Unknown tool"), 1, result.Error.Message)
	}

	workflow("acme", "charge")
	claimed := expect.Value(h.agent.Claim(h.ctx, heddle.ClaimOptions{Tools: []string{"charge"}, Limit: 10}))(t)
	expect.Equal(t, len(claimed), 1)
	expect.Equal(t, claimed[0].Meta, map[string]string{"tenant": "acme"})
}
