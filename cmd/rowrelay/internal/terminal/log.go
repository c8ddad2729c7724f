package terminal

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// Logger returns a logger that prints "2026-01-02 15:04:05.000 warning: pipeline shop: message".
func (s *Screen) Logger() *slog.Logger {
	if s.structured != nil {
		return s.structured
	}
	return slog.New(logHandler{screen: s})
}

type logHandler struct {
	screen *Screen
	// subjects say what the messages are about.
	subjects []slog.Attr
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.screen.level }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{screen: h.screen, subjects: slices.Concat(h.subjects, attrs)}
}

func (h logHandler) WithGroup(string) slog.Handler { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var line strings.Builder
	line.WriteString(record.Time.Format(time.DateTime+".000") + " ")
	switch {
	case record.Level >= slog.LevelError:
		line.WriteString("error: ")
	case record.Level >= slog.LevelWarn:
		line.WriteString("warning: ")
	case record.Level < slog.LevelInfo:
		line.WriteString("debug: ")
	}
	for _, subject := range h.subjects {
		line.WriteString(subject.Key + " " + subject.Value.String() + ": ")
	}
	line.WriteString(record.Message)
	for attr := range record.Attrs {
		line.WriteString(" " + attr.String())
	}
	h.screen.Println(line.String())
	return nil
}
