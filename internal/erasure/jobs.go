package erasure

import (
	"context"
	"slices"

	"github.com/heddle/heddle/internal/screen"
	"github.com/heddle/heddle/schedule"
)

// eraseActionJobs removes the jobs that run a plugin's action on an erased session. No session
// owns such a job, so it reads them all. Each is in the record before it is deleted.
func (t Team) eraseActionJobs(ctx context.Context, r *Record) error {
	for _, agent := range t {
		ids, err := agent.surveyActionJobs(ctx, r)
		if err == nil && len(ids) > 0 {
			err = t.save(ctx, r)
			for i := 0; i < len(ids) && err == nil; i++ {
				err = ignoreGone(agent.Jobs.Delete(ctx, ids[i]))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Agent) surveyActionJobs(ctx context.Context, r *Record) (ids []string, err error) {
	jobs, err := a.Jobs.List(ctx, schedule.Query{})
	for _, job := range jobs {
		id := screen.SessionIn(job.Payload)
		if session, erased := r.Sessions[a.ID][id]; erased {
			if ids = append(ids, job.ID); !slices.Contains(session.Jobs, job.ID) {
				session.Jobs = append(session.Jobs, job.ID)
				r.Sessions[a.ID][id] = session
			}
		}
	}
	return ids, err
}
