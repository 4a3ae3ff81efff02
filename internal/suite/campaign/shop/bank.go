package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// bank is the address at which every effect is recorded, outside the journal.
type bank string

// effect does one step of the call with the nonce, and returns a receipt that no other attempt gets.
func (b bank) effect(ctx context.Context, nonce, step, key string) (receipt string, err error) {
	_, err = post(ctx, string(b)+"/effects", map[string]string{"nonce": nonce, "step": step, "key": key}, &receipt)
	return receipt, err
}

// post returns the status, which is 0 if there was no answer, and an error unless it is a success.
func post[In, Out any](ctx context.Context, url string, in In, out *Out) (int, error) {
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(must(json.Marshal(in)))))
	request.Header = http.Header{"Authorization": {"Bearer " + setting("HEDDLE_TOKEN")}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return 0, err
	case response.StatusCode/100 != 2:
		return response.StatusCode, fmt.Errorf("%s: HTTP %d: %s", url, response.StatusCode, body)
	default:
		return response.StatusCode, json.Unmarshal(body, out)
	}
}
