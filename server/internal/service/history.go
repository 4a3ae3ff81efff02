package service

import (
	"cmp"
	"context"
	"iter"
	"strconv"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/internal/text/jsonx"
	"github.com/heddle/heddle/state"
)

// maxPage is the default and the largest size of a page of messages, steps, events or jobs.
const maxPage = 1000

// maxPageBytes limits the JSON of a page of messages, steps or events. A larger item gets a page to itself.
const maxPageBytes = 8 << 20

func pageSize(p api.Paging) int { return min(cmp.Or(p.Limit, maxPage), maxPage) }

func (s service) state(ctx context.Context, in api.Session) (state.State, error) {
	info, err := s.info(ctx, in)
	return info.State, err
}

func (s service) explain(ctx context.Context, session *heddle.Session, in api.StepParams) (heddle.Explanation, error) {
	return session.Explain(ctx, in.Step, s.replayers...)
}

func (s service) messages(ctx context.Context, in api.RangeParams) (api.Page[heddle.Message], error) {
	return readPage(ctx, s, in.Session, in.Paging, in.From, func(m heddle.Message) int { return m.Index }, (*heddle.Session).Messages)
}

func (s service) steps(ctx context.Context, in api.RangeParams) (api.Page[heddle.Step], error) {
	return readPage(ctx, s, in.Session, in.Paging, in.From, func(step heddle.Step) int { return step.Index }, (*heddle.Session).Steps)
}

func (s service) timeline(ctx context.Context, in api.TimelineParams) (api.Page[api.Event], error) {
	position := func(e api.Event) int64 { return e.Seq - 1 }
	return readPage(ctx, s, in.Session, in.Paging, in.After, position, func(session *heddle.Session, ctx context.Context, after int64) iter.Seq2[api.Event, error] {
		return func(yield func(api.Event, error) bool) {
			for e, err := range session.Timeline(ctx, after) {
				if !yield(api.EventOf(e), err) {
					return
				}
			}
		}
	})
}

// byteCount counts what is written to it.
type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

// readPage reads from a list whose items are numbered. Its cursor is the
// position of the page's first item: the number from which read yields that first.
func readPage[T any, N int | int64](
	ctx context.Context, s service, in api.Session, paging api.Paging, skip N, position func(T) N,
	read func(*heddle.Session, context.Context, N) iter.Seq2[T, error],
) (page api.Page[T], err error) {
	if paging.Cursor != "" {
		cursor, err := strconv.Atoi(paging.Cursor)
		if err != nil || cursor < 0 {
			return page, api.Errorf(heddle.CodeInvalid, "the cursor %.40q is not one that this list gave", paging.Cursor)
		}
		skip = N(cursor)
	}
	session, err := s.sessions.Get(ctx, in.SessionID)
	if err != nil {
		return page, err
	}
	var size byteCount
	for item, err := range read(session, ctx, skip) {
		if err == nil {
			err = jsonx.MarshalWrite(&size, item)
		}
		if err != nil {
			return page, err
		}
		if len(page.Items) == pageSize(paging) || len(page.Items) > 0 && size > maxPageBytes {
			page.NextCursor = strconv.Itoa(int(position(item)))
			break
		}
		page.Items = append(page.Items, item)
	}
	return page, nil
}
