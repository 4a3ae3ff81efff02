package campaign

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/bintest"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/internal/testkit/testenv"
	"github.com/heddle/heddle/model"
)

// payer is a project whose model answers a prompt with one payment.
type payer struct {
	*bintest.Project
	store string
	// beforeReply, if set, runs when the model is asked.
	beforeReply chan func()
}

func newPayer(t *testing.T) *payer {
	p := &payer{Project: bintest.NewProject(t), beforeReply: make(chan func(), 1)}
	server := apitest.NewFunc(func(req *apitest.Request) apitest.Reply {
		select {
		case sabotage := <-p.beforeReply:
			sabotage()
		default:
		}
		if req.Last().Role == model.RoleTool {
			return apitest.Text("Paid.")
		}
		return apitest.Calling("pay", fmt.Sprintf(`{"nonce":%q}`, req.Last().Text))
	})
	t.Cleanup(server.Close)
	p.Write("agent.yaml", plainAgentFile(server.URL))
	p.Write("effect.sh", effectScript)
	p.store = filepath.Join(p.Dir, "store")
	expect.NoError(t, os.Mkdir(p.store, 0o700))
	return p
}

// mount gives the store a small file system of its own.
func (p *payer) mount(t *testing.T) {
	if err := syscall.Mount("tmpfs", p.store, "tmpfs", 0, "size=2m,mode=0700"); err != nil {
		testenv.Missing(t, "a small file system cannot be mounted: %v", err)
	}
	t.Cleanup(func() { expect.NoError(t, syscall.Unmount(p.store, syscall.MNT_DETACH)) })
}

func (p *payer) prompt(text string) bintest.Output {
	return p.Run("run", "-c", "agent.yaml", "-s", "s", "--json", text)
}

func (p *payer) expectPayments(t *testing.T, want int) {
	t.Helper()
	if effects := p.Read("effects"); strings.Count(effects, "\n") != want {
		t.Fatalf("want %d payments, got:\n%s", want, effects)
	}
}

func TestAFullDiskStopsTheRunBeforeItsEffectAndItResumesLater(t *testing.T) {
	p := newPayer(t)
	p.mount(t)
	p.prompt("first").Expect(0)
	filler := filepath.Join(p.store, "filler")
	p.beforeReply <- func() { _ = os.WriteFile(filler, make([]byte, 2<<20), 0o600) } // it fails once the disk is full
	p.prompt("second").Expect(1, "journal.db", "full")
	p.expectPayments(t, 1)

	expect.NoError(t, os.Remove(filler))
	result := bintest.JSON[heddle.Result](p.Run("resume", "-c", "agent.yaml", "-s", "s", "--json").Expect(0))
	if want := `{"count":2,"log":["first","second"]}`; result.State.String() != want {
		t.Errorf("state %s, want %s", result.State, want)
	}
	p.expectPayments(t, 2)
}

func TestAReadOnlyStoreRefusesThePrompt(t *testing.T) {
	p := newPayer(t)
	p.mount(t)
	p.prompt("first").Expect(0)
	expect.NoError(t, syscall.Mount("", p.store, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	p.prompt("refused").Expect(1, "journal.db", "read-only")
	expect.NoError(t, syscall.Mount("", p.store, "", syscall.MS_REMOUNT, ""))
	p.prompt("second").Expect(0, `"second"`)
	p.expectPayments(t, 2)
}

func TestADamagedDatabaseIsNamedAndLeftAsItIs(t *testing.T) {
	p := newPayer(t)
	p.prompt("first").Expect(0)
	path := filepath.Join(p.store, "journal.db")
	whole, err := os.ReadFile(path)
	expect.NoError(t, err)
	const page = 4096
	for name, damaged := range map[string][]byte{
		"header":    append(bytes.Repeat([]byte{0xAA}, 100), whole[100:]...),
		"pages":     append(whole[:page:page], bytes.Repeat([]byte{0xAA}, len(whole)-page)...),
		"truncated": whole[:len(whole)/2],
	} {
		expect.NoError(t, os.WriteFile(path, damaged, 0o600))
		p.prompt("second").Expect(1, "journal.db", "damaged")
		if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, damaged) {
			t.Errorf("%s: the file was changed (%v)", name, err)
		}
	}
	p.expectPayments(t, 1)
}
