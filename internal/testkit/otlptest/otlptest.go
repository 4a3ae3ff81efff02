// Package otlptest is a loopback OpenTelemetry collector for tests.
package otlptest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	metrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// Collector takes OTLP over HTTP and gRPC, on one port.
type Collector struct {
	URL string

	mu       sync.Mutex
	received strings.Builder
}

// New returns a collector that lasts as long as the test.
func New(t testing.TB) *Collector {
	c, rpc, routes := &Collector{}, grpc.NewServer(), http.NewServeMux()
	traces.RegisterTraceServiceServer(rpc, traceService{Collector: c})
	metrics.RegisterMetricsServiceServer(rpc, metricService{Collector: c})
	routes.Handle("/", rpc)
	routes.HandleFunc("/v1/traces", func(w http.ResponseWriter, r *http.Request) { c.decode(w, r, &traces.ExportTraceServiceRequest{}) })
	routes.HandleFunc("/v1/metrics", func(w http.ResponseWriter, r *http.Request) { c.decode(w, r, &metrics.ExportMetricsServiceRequest{}) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.note(r.URL.Path + " " + r.Header.Get("Authorization"))
		routes.ServeHTTP(w, r)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Received returns each request's path, Authorization header and decoded body, as text.
func (c *Collector) Received() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.received.String()
}

func (c *Collector) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received.WriteString(text + "\n")
}

func (c *Collector) decode(w http.ResponseWriter, r *http.Request, into proto.Message) {
	body, err := io.ReadAll(r.Body)
	if err == nil && r.Header.Get("Content-Type") == "application/json" {
		c.note(string(body))
		return
	}
	if err == nil {
		err = proto.Unmarshal(body, into)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.note(prototext.Format(into))
}

type traceService struct {
	traces.UnimplementedTraceServiceServer
	*Collector
}

func (s traceService) Export(_ context.Context, req *traces.ExportTraceServiceRequest) (*traces.ExportTraceServiceResponse, error) {
	s.note(prototext.Format(req))
	return &traces.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	metrics.UnimplementedMetricsServiceServer
	*Collector
}

func (s metricService) Export(_ context.Context, req *metrics.ExportMetricsServiceRequest) (*metrics.ExportMetricsServiceResponse, error) {
	s.note(prototext.Format(req))
	return &metrics.ExportMetricsServiceResponse{}, nil
}
