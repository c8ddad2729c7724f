package pebbledb

import (
	"context"
	"fmt"
	"log/slog"
)

// logger is Pebble's. What Pebble calls information is of use only for debugging.
type logger struct {
	disk Disk
	dir  string
}

func (l logger) Infof(format string, args ...any) {
	if l.disk.Logger.Enabled(context.Background(), slog.LevelDebug) {
		l.disk.Logger.Debug("storage: "+fmt.Sprintf(format, args...), "folder", l.dir)
	}
}

func (l logger) Errorf(format string, args ...any) {
	l.disk.Logger.Warn("storage: "+fmt.Sprintf(format, args...), "folder", l.dir)
}

func (l logger) Fatalf(format string, args ...any) {
	l.disk.Fail(l.dir, fmt.Errorf(format, args...))
}
