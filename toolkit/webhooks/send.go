package webhooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/wire"
	"github.com/heddle/heddle/plugin"
)

// maxDrain is how much of a response is read, so that its connection can be used again.
const maxDrain = 64 << 10

// sender posts notices to one receiver.
type sender struct {
	// The url may hold a token, so messages have only its host.
	url, host string
	timeout   time.Duration
	client    *http.Client
	signers   []*standardwebhooks.Webhook
	log       atomic.Pointer[slog.Logger]
}

// payload is the form that Standard Webhooks recommends.
type payload struct {
	Type      plugin.NoticeType `json:"type"`
	Timestamp time.Time         `json:"timestamp"`
	Data      plugin.Notice     `json:"data"`
}

// send makes one attempt.
func (s *sender) send(ctx context.Context, notice plugin.Notice) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	request, err := s.newRequest(ctx, notice)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("%s did not answer within %s", s.host, s.timeout)
		}
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("cannot reach %s: %w", s.host, err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrain) // the status says it all

	switch status := response.StatusCode; {
	case status/100 == 2:
		return nil
	case status == http.StatusGone:
		s.log.Load().Warn("webhook was dropped: its receiver answered 410 Gone", "host", s.host, "notice", notice.ID)
		return nil
	default:
		return heddle.TryLater(fmt.Errorf("%s answered %d %s", s.host, status, http.StatusText(status)), wire.RetryAfter(response.Header))
	}
}

func (s *sender) newRequest(ctx context.Context, notice plugin.Notice) (*http.Request, error) {
	body, err := json.Marshal(payload{notice.Type, notice.At, notice})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now, signatures := time.Now(), make([]string, len(s.signers))
	for i, signer := range s.signers {
		if signatures[i], err = signer.Sign(notice.ID, now, body); err != nil {
			return nil, err
		}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, notice.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}
