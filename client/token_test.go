package client_test

import (
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/client"
	"github.com/heddle/heddle/internal/testkit/expect"
	"github.com/heddle/heddle/server"
	"github.com/heddle/heddle/server/auth"
)

type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

func TestAStreamGoesOnUnderTheNextToken(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		// The server finds that token 1 expires soon, and the source then moves on to 2.
		var current atomic.Int64
		source := tokenFunc(func() (*oauth2.Token, error) {
			return &oauth2.Token{AccessToken: strconv.FormatInt(current.Load(), 10)}, nil
		})
		agent, release := newAgent(t, heddle.Options{})
		addr, _ := serve(t, agent, scheme, server.Options{
			Users: auth.Users{PromptsPerMinute: 1},
			Authenticate: func(r *http.Request) (auth.Principal, error) {
				user := auth.Principal{Name: "alice"}
				switch auth.Bearer(r) {
				case "1":
					user.Expires = time.Now().Add(100 * time.Millisecond)
					current.Store(2)
				case "2":
					release()
				}
				return user, nil
			},
		})
		ctx, remote := within(t), dial(t, scheme, addr, client.Options{TokenSource: source})
		session := expect.Value(remote.Sessions().Open(ctx, "s"))(t)
		run := expect.Value(session.Prompt(ctx, heddle.Text("one hold two")))(t)
		is(t, errOf(session.Prompt(ctx, heddle.Text("again"))), client.ErrRateLimited)
		is(t, remote.SetInstruction(ctx, "mine"), client.ErrForbidden)

		current.Store(1)
		var read transcript
		for _, e := range expect.Value(collect(run.Events(ctx)))(t) {
			read.add(e)
		}
		expect.Equal(t, read.draft, "one hold two")
		for i, e := range read.stored {
			expect.Equal(t, e.Seq, int64(i+2), "the number of", string(e.Type))
		}
	})
}

func TestAFailingTokenSourceIsNamed(t *testing.T) {
	eachTransport(t, func(t *testing.T, scheme string) {
		agent, _ := newAgent(t, heddle.Options{})
		addr, _ := serve(t, agent, scheme, server.Options{})
		signedOut := errors.New("signed out")
		source := tokenFunc(func() (*oauth2.Token, error) { return nil, signedOut })
		is(t, errOf(client.Dial(within(t), scheme+"://"+addr, client.Options{TokenSource: source})), signedOut)
	})
}
