package cluster

import (
	"log/slog"
	"strings"
	"testing"
)

func TestRaftAndPebbleAreHeardOnlyAtDebug(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	var level slog.LevelVar
	n.config.Logger = slog.New(slog.NewTextHandler(&n.logs, &slog.HandlerOptions{Level: &level}))
	n.start()
	r.write(1, 10)
	must(t, n.Store().Sync())
	logs := n.logs.String()
	if logs != "" {
		t.Fatalf("a node at the default level logged: %s", logs)
	}

	level.Set(slog.LevelDebug)
	r.write(1, 10)
	must(t, n.Store().Sync())
	id := n.self.get().ID
	must(t, n.raft.AddVoter(id, n.transport.LocalAddr(), 0, 0).Error())
	for _, want := range []string{"raft: updating configuration", "storage: [JOB"} {
		if !strings.Contains(n.logs.String(), want) {
			t.Errorf("the log lacks %q", want)
		}
	}
}
