package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heddle/heddle/internal/api"
	"github.com/heddle/heddle/server/internal/agui"
	"github.com/heddle/heddle/server/internal/service"
)

// addAGUI adds the route of the AG-UI protocol, whose schemas are the protocol's to define.
func (s *Server) addAGUI() {
	const path = "/v1/ag-ui"
	s.handle(service.RunAGUI, http.MethodPost, path, s.serveAGUI)
	object := func(media, name string) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{media: {Schema: &huma.Schema{Type: huma.TypeObject, Description: name + " of AG-UI 1.0"}}}
	}
	s.document.AddOperation(&huma.Operation{
		OperationID: service.RunAGUI, Method: http.MethodPost, Path: path, Tags: []string{"agui"}, Extensions: rolesOf(service.RunAGUI),
		Summary:     "Run a thread by the AG-UI protocol",
		RequestBody: &huma.RequestBody{Required: true, Content: object(api.MediaJSON, "RunAgentInput")},
		Responses: map[string]*huma.Response{
			"200":     {Description: "Server-sent events", Content: object(api.MediaEvents, "An event")},
			"default": s.document.refusal(),
		},
	})
}

func (s *Server) serveAGUI(w http.ResponseWriter, r *http.Request, access *service.Access, _ map[string]string) error {
	data, err := s.readJSON(w, r)
	if err != nil {
		return err
	}
	input, err := agui.Decode(data)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	events, err := agui.Start(ctx, s.agent, access, input)
	if err != nil {
		return err
	}
	stream := s.openStream(w, cancel)
	defer stream.close()
	for e, err := range events {
		if err != nil {
			p := s.problem(ctx, err)
			e = agui.Failure(p.Code, p.Detail)
		}
		if stream.send("", 0, e) != nil {
			break
		}
	}
	return nil
}
