//go:build unix

package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/heddle/heddle"
	"github.com/heddle/heddle/schedule"
)

// user drives one session, and remembers what was acknowledged.
type user struct {
	session string
	random  *rand.Rand
	created bool
	// prompts gives the run of each acknowledged text. The next is sent again until it is acknowledged.
	prompts  map[string]string
	approved []string
	// jobs holds each acknowledged job as it was last seen, by its id.
	jobs map[string]schedule.Job
	// idle reports that the session had no work at the last look, and has been sent none since.
	idle bool
	// seq is the highest sequence number seen, and regressed reports that a lower one came later.
	seq       int64
	regressed bool
	// unavailable lists the requests that got a 503, and faults those that got another 5xx.
	unavailable, faults []string
}

// at returns the address of the user's session at a server.
func (u *user) at(server string) string { return server + "/v1/sessions/" + u.session }

// create makes the session, unless that has been done.
func (u *user) create(ctx context.Context, server string) error {
	if !u.created {
		status, err := u.send(ctx, http.MethodPost, server+"/v1/sessions", map[string]string{"id": u.session}, &struct{}{})
		if u.created = status/100 == 2 || status == http.StatusConflict; !u.created {
			return fmt.Errorf("creating a session: HTTP %d: %w", status, err)
		}
	}
	return nil
}

// act approves what waits, and perhaps prompts. An error means that the server is gone or unavailable.
func (u *user) act(ctx context.Context, server string, prompts bool) error {
	if err := u.create(ctx, server); err != nil {
		return err
	}
	url := u.at(server)
	var info heddle.SessionInfo
	if _, err := u.send(ctx, http.MethodGet, url, nil, &info); err != nil {
		return err
	}
	u.seq, u.regressed = max(u.seq, info.Seq), u.regressed || info.Seq < u.seq
	u.idle = info.Phase == heddle.PhaseTerminal && !prompts
	for _, pending := range info.Pending {
		status, err := u.send(ctx, http.MethodPost, url+"/answers/"+pending.ID, map[string]string{"decision": "approve"}, &struct{}{})
		if status/100 == 2 {
			u.approved = append(u.approved, pending.ID)
		} else if status == 0 {
			return err
		}
	}
	if !prompts {
		return nil
	}
	text := fmt.Sprint("prompt ", len(u.prompts))
	var receipt heddle.Result
	_, err := u.send(ctx, http.MethodPost, url+"/prompt", struct {
		Input    string `json:"input"`
		Key      string `json:"idempotency_key"`
		FollowUp bool   `json:"follow_up"`
	}{text, text, u.random.IntN(5) == 0}, &receipt)
	if err == nil {
		u.prompts[text] = receipt.RunID
	}
	return err
}

// addJob schedules a job. It is not acknowledged if the server is unavailable, or lacks the job's action.
func (u *user) addJob(ctx context.Context, server string, spec schedule.Spec) error {
	var job schedule.Job
	_, err := u.send(ctx, http.MethodPost, server+"/v1/schedule", spec, &job)
	if err == nil {
		u.jobs[job.ID] = job
	}
	return err
}

// jobsHaveEnded looks again at the jobs that had not.
func (u *user) jobsHaveEnded(ctx context.Context, server string) bool {
	for id, job := range u.jobs {
		if !hasEnded(job) {
			if _, err := u.send(ctx, http.MethodGet, server+"/v1/schedule/"+id, nil, &job); err != nil {
				return false
			}
			if u.jobs[id] = job; !hasEnded(job) {
				return false
			}
		}
	}
	return true
}

func hasEnded(job schedule.Job) bool {
	return job.State != schedule.Pending && job.State != schedule.Running
}

// httpClient keeps a connection for each user, and uses no proxy.
var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 10 * time.Second}}

// send returns the status, which is 0 if there was no answer, and an error unless it is a success.
func (u *user) send(ctx context.Context, method, url string, in, out any) (int, error) {
	var body bytes.Buffer
	if in != nil {
		_ = json.NewEncoder(&body).Encode(in) // it is plain data
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return 0, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := httpClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		problem, _ := io.ReadAll(response.Body) // it only adds to the message
		err := fmt.Errorf("%s %s: HTTP %d: %s", method, url, response.StatusCode, problem)
		if response.StatusCode == http.StatusServiceUnavailable {
			u.unavailable = append(u.unavailable, err.Error())
		} else if response.StatusCode >= http.StatusInternalServerError {
			u.faults = append(u.faults, err.Error())
		}
		return response.StatusCode, err
	}
	return response.StatusCode, json.NewDecoder(response.Body).Decode(out)
}
