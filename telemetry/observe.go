package telemetry

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/model"
	"github.com/heddle/heddle/tool"
)

// The attributes for which the conventions have no name.
const (
	runID         = attribute.Key("heddle.run.id")
	runResumed    = attribute.Key("heddle.run.resumed")
	runPhase      = attribute.Key("heddle.run.phase")
	runStopReason = attribute.Key("heddle.run.stop_reason")
	callSuspended = attribute.Key("heddle.call.suspended")
)

// runKey holds the [heddle.RunInfo] in a run's context.
type runKey struct{}

type runObserver = func(context.Context, heddle.RunInfo) (context.Context, func(heddle.Result))

func (r *recorder) observeRun(inner runObserver) runObserver {
	return func(ctx context.Context, run heddle.RunInfo) (context.Context, func(heddle.Result)) {
		ctx, op := r.start(context.WithValue(join(ctx, run.Caller), runKey{}, run), run.AgentID, trace.SpanKindInternal,
			semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(run.AgentID))
		op.SetAttributes(runID.String(run.RunID), runResumed.Bool(run.Resumed))
		innerDone := func(heddle.Result) {}
		if inner != nil {
			ctx, innerDone = inner(ctx, run)
		}
		return ctx, func(result heddle.Result) {
			defer op.end(ctx)
			op.describe(runPhase.String(string(result.Phase)))
			if result.Phase == heddle.PhaseTerminal { // usage is the whole run's, so only its last span has it
				op.describe(runStopReason.String(string(result.StopReason)))
				op.SetAttributes(usageAttributes(result.Usage.Add(result.CompactionUsage))...)
			}
			if result.Phase == heddle.PhaseTerminal && run.RunID != "" {
				r.countRuns(ctx, run.AgentID, result.StopReason, 1)
			}
			if result.Error != nil && result.StopReason != heddle.StopCancelled {
				op.fail(string(result.Error.Code), result.Error.Message)
			}
			innerDone(result)
		}
	}
}

func (r *recorder) observeModel(next model.StreamFunc) model.StreamFunc {
	return func(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
		return func(yield func(model.Chunk, error) bool) {
			ctx, op := r.startChat(ctx, req)
			defer op.end(ctx)
			var firstChunk time.Time
			var reply *model.Reply
			defer func() { r.recordChat(ctx, op, firstChunk, reply) }()
			for chunk, err := range next(ctx, req) {
				if reply = cmp.Or(chunk.Reply, reply); firstChunk.IsZero() && (chunk.Text != "" || chunk.Reasoning != "" || reply != nil) {
					firstChunk = time.Now()
				}
				if err != nil {
					op.fail(errorType(ctx, err), err.Error())
				}
				if !yield(chunk, err) {
					return
				}
			}
		}
	}
}

func (r *recorder) startChat(ctx context.Context, req *model.Request) (context.Context, *operation) {
	provider, name := splitName(req.Model)
	ctx, op := r.start(ctx, name, trace.SpanKindClient, semconv.GenAIOperationNameChat, provider, semconv.GenAIRequestModel(name))
	op.SetAttributes(semconv.GenAIRequestStream(true))
	if req.MaxTokens > 0 {
		op.SetAttributes(semconv.GenAIRequestMaxTokens(req.MaxTokens))
	}
	if req.OutputSchema != nil {
		op.SetAttributes(semconv.GenAIOutputTypeJSON)
	}
	if op.capture {
		op.SetAttributes(requestContent(req)...)
	}
	return ctx, op
}

// recordChat describes a request that has ended, with a reply or without.
func (r *recorder) recordChat(ctx context.Context, op *operation, firstChunk time.Time, reply *model.Reply) {
	if reply != nil {
		describeAnswerer(op, reply)
	}
	if !firstChunk.IsZero() {
		waited := firstChunk.Sub(op.started).Seconds()
		op.SetAttributes(semconv.GenAIResponseTimeToFirstChunk(waited))
		r.firstChunk.Record(ctx, waited, metric.WithAttributes(op.dimensions...))
	}
	if reply == nil {
		return
	}
	op.SetAttributes(semconv.GenAIResponseFinishReasons(finishReason(reply)))
	if op.capture {
		op.SetAttributes(replyContent(reply))
	}
	if usage := reply.Usage; usage != (model.Usage{}) {
		op.SetAttributes(usageAttributes(usage)...)
		dimensions := metric.WithAttributes(op.dimensions...)
		r.tokens.Record(ctx, int64(usage.InputTokens), dimensions, metric.WithAttributes(semconv.GenAITokenTypeInput))
		r.tokens.Record(ctx, int64(usage.OutputTokens), dimensions, metric.WithAttributes(semconv.GenAITokenTypeOutput))
	}
}

// describeAnswerer says who gave a reply. After a fallback, or behind an alias, that is not who was asked.
func describeAnswerer(op *operation, reply *model.Reply) {
	provider, name := splitName(reply.Model)
	if reply.Model != "" {
		op.redescribe(provider)
	}
	if name = cmp.Or(reply.ServedModel, name); name != "" {
		op.describe(semconv.GenAIResponseModel(bounded(name)))
	}
	if reply.ResponseID != "" {
		op.SetAttributes(semconv.GenAIResponseID(bounded(reply.ResponseID)))
	}
}

func (r *recorder) observeTool(next tool.Handler) tool.Handler {
	return func(ctx context.Context, call *tool.Call) (result tool.Result, err error) {
		ctx, op := r.start(ctx, call.Name, trace.SpanKindInternal, semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(call.Name))
		op.SetAttributes(semconv.GenAIToolCallID(call.ID), semconv.GenAIToolType("function"))
		if op.capture {
			op.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(bounded(string(call.Arguments))))
		}
		err = errPanicked // unless next returns
		defer func() {
			switch _, suspended := errors.AsType[*tool.Suspension](err); {
			case suspended:
				op.SetAttributes(callSuspended.Bool(true))
			case err != nil:
				op.fail(errorType(ctx, err), err.Error())
			case result.IsError:
				op.fail("tool_error", textOf(result.Content))
			case op.capture:
				op.SetAttributes(semconv.GenAIToolCallResultKey.String(textOf(result.Content)))
			}
			op.end(ctx)
		}()
		return next(ctx, call)
	}
}

var errPanicked = errors.New("the tool panicked")

func errorType(ctx context.Context, err error) string {
	switch failure, classified := errors.AsType[*model.Error](err); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "timeout"
	case ctx.Err() != nil:
		return "cancelled"
	case classified:
		return string(failure.Failure)
	default:
		return semconv.ErrorTypeOther.Value.AsString()
	}
}

// splitName takes apart a model's name, such as "openai/gpt-6.2-sol".
func splitName(full string) (provider attribute.KeyValue, name string) {
	prefix, name, found := strings.Cut(full, "/")
	switch {
	case !found:
		return semconv.GenAIProviderNameKey.String("unknown"), full
	case prefix == "gemini":
		return semconv.GenAIProviderNameGCPGemini, name
	case prefix == "xai":
		return semconv.GenAIProviderNameXAI, name
	default:
		return semconv.GenAIProviderNameKey.String(prefix), name
	}
}

func finishReason(reply *model.Reply) string {
	switch finish := cmp.Or(reply.Finish, model.FinishStop); {
	case finish == model.FinishRefused:
		return "content_filter"
	case finish == model.FinishStop && slices.ContainsFunc(reply.Parts, func(p model.Part) bool { return p.Call != nil }):
		return "tool_call"
	default:
		return string(finish)
	}
}

func usageAttributes(usage model.Usage) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.GenAIUsageInputTokens(usage.InputTokens), semconv.GenAIUsageOutputTokens(usage.OutputTokens),
		semconv.GenAIUsageCacheReadInputTokens(usage.CachedTokens), semconv.GenAIUsageCacheCreationInputTokens(usage.CacheWriteTokens),
	}
}
