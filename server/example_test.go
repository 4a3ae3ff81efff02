package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/server"
)

// A host mounts the agent in its own server, under a prefix.
func Example() {
	agent, err := heddle.New(heddle.Options{ID: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close(context.Background())
	handler, err := server.New(agent, server.Options{Token: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/agent/", http.StripPrefix("/agent", handler))

	request := httptest.NewRequest(http.MethodGet, "http://localhost/agent/v1/agent", nil)
	request.Header.Set("Authorization", "Bearer secret")
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, request)
	fmt.Print(response.Code, " ", response.Body)
	// Output: 200 {"id":"shop"}
}
