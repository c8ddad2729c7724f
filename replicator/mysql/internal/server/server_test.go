package server

import (
	"strings"
	"testing"

	"rowrelay/internal/fault"
)

// withSettings returns a server that differs from a suitable one by NAME=VALUE pairs, and what it is refused for.
func withSettings(changes string) (*Server, error) {
	settings := map[string]string{"version": "8.4.2", "server_id": "1", "log_bin": "ON", "binlog_format": "ROW"}
	for change := range strings.FieldsSeq(changes) {
		name, value, _ := strings.Cut(change, "=")
		settings[name] = value
	}
	s := &Server{}
	return s, s.acceptSettings(settings)
}

func TestUnsuitableSettingsAreRefusedWithTheHostsCure(t *testing.T) {
	for _, c := range []struct {
		changes, cure string
		gap           bool
	}{
		{"version=5.7.44", "upgrade it", false},
		{"server_id=0", "SET GLOBAL server_id", false},
		{"binlog_format=MIXED", "SET GLOBAL binlog_format", false},
		{"binlog_format=MIXED aurora_version=3", "DB cluster parameter group", false},
		{"log_bin=OFF", "set log_bin", true},
		{"log_bin=OFF basedir=/rdsdbbin/mysql", "automated backups", true},
		{"log_bin=OFF version=8.0.31-google", "--enable-bin-log", true},
	} {
		_, err := withSettings(c.changes)
		if refusal := fault.Of(err); refusal == nil || !strings.Contains(refusal.Cure, c.cure) || IsIncomplete(err) != c.gap {
			t.Errorf("%s: got %v, which is a gap: %t", c.changes, err, IsIncomplete(err))
		}
	}
}

func TestAShortRetentionIsWarnedOf(t *testing.T) {
	for changes, want := range map[string]string{
		"binlog_expire_logs_seconds=0":      "",
		"binlog_expire_logs_seconds=604800": "",
		"binlog_expire_logs_seconds=3600":   "the binlog is kept for only 1h0m0s",
		"basedir=/rdsdbbin/mysql":           "Amazon purges the binlog early by default",
	} {
		s, err := withSettings(changes)
		got, _, _ := strings.Cut(s.RetentionWarning(), ",")
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v", changes, got, err)
		}
	}
}

func TestChangesThatMayNotHaveBeenLogged(t *testing.T) {
	for _, c := range []struct {
		before, now ReplicaState
		want        bool
	}{
		{ReplicaState{Logs: true}, ReplicaState{Logs: true, active: true, Applied: "a:1"}, false},
		{ReplicaState{Applied: "a:1", Starts: 1}, ReplicaState{Applied: "a:1"}, false}, // a restart resets the counter
		{ReplicaState{Applied: "a:1"}, ReplicaState{Logs: true, Applied: "a:1-2"}, true},
		{ReplicaState{}, ReplicaState{Starts: 1}, true},
		{ReplicaState{}, ReplicaState{active: true}, true},
	} {
		if got := c.now.UnloggedSince(c.before); got != c.want {
			t.Errorf("from %+v to %+v: got %t", c.before, c.now, got)
		}
	}
	if err := (Head{ignored: "logs"}).checkUnfiltered(); !IsIncomplete(err) {
		t.Errorf("a filtered binlog gave %v", err)
	}
}
