package service

import (
	"context"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
)

func callTool(ctx context.Context, session *heddle.Session, in api.CallParams) (api.Started, error) {
	run, err := session.Call(ctx, in.Local())
	return started(ctx, in.Session, in.Wait, run, err)
}

func signal(ctx context.Context, session *heddle.Session, in api.SignalParams) (api.None, error) {
	return api.None{}, session.Signal(ctx, in.Local())
}

func (s service) background(ctx context.Context, in api.Session) (api.Page[heddle.BackgroundCall], error) {
	info, err := s.info(ctx, in)
	return api.Page[heddle.BackgroundCall]{Items: info.Background}, err
}

func cancelBackground(ctx context.Context, session *heddle.Session, in api.BackgroundParams) (api.None, error) {
	return api.None{}, session.CancelBackground(ctx, in.Handle)
}

func (s service) claim(ctx context.Context, in api.ClaimParams) (api.Claims, error) {
	calls, err := s.agent.Claim(ctx, in.Local())
	return api.Claims{Items: calls}, err
}

func renew(ctx context.Context, session *heddle.Session, in api.RenewParams) (api.Renewed, error) {
	until, err := session.Renew(ctx, in.Claim, in.Lease())
	return api.Renewed{LeaseExpiresAt: until}, err
}
