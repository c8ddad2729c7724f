package cluster

import (
	"bytes"
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes all of Raft's log on at the debug level: it calls every failed
// heartbeat an error, and this package reports what matters in its own words.
func raftLogger(to *slog.Logger) hclog.Logger {
	unwanted := func(hclog.Level, string, ...any) bool { return !to.Enabled(context.Background(), slog.LevelDebug) }
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Trace, DisableTime: true, Exclude: unwanted, Output: debugWriter{to}})
}

type debugWriter struct{ to *slog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.to.Debug(string(bytes.TrimSpace(line)))
	return len(line), nil
}
