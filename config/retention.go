package config

import (
	"time"

	"github.com/heddle/heddle"
)

type retentionKeys struct {
	ArchiveAfter days `key:"archive_after_days" above:"0" max:"36500" doc:"Archives a session that has had no event for this long. The default is never."`
	DeleteAfter  days `key:"delete_after_days" above:"0" max:"36500" doc:"Deletes such a session for good, archived or not, with its children and jobs. The default is never."`
}

type days float64

func (d days) duration() time.Duration { return seconds(d * 24 * 60 * 60).duration() }

func (l *loader) loadRetention() {
	keys := l.keys.Retention
	if keys.DeleteAfter > 0 && keys.DeleteAfter < keys.ArchiveAfter {
		l.yaml.Report("retention.delete_after_days", "cannot be less than archive_after_days: both count from a session's last event")
	}
	l.base.Retention = heddle.Retention{ArchiveAfter: keys.ArchiveAfter.duration(), DeleteAfter: keys.DeleteAfter.duration()}
}
