package config

import (
	"context"
	"log/slog"
)

// Logger returns one that hides the values in its messages.
func (m Mask) Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(maskedHandler{logger.Handler(), m})
}

type maskedHandler struct {
	slog.Handler
	mask Mask
}

func (h maskedHandler) Handle(ctx context.Context, record slog.Record) error {
	record.Message = h.mask.Text(record.Message)
	return h.Handler.Handle(ctx, record)
}

func (h maskedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return maskedHandler{h.Handler.WithAttrs(attrs), h.mask}
}

func (h maskedHandler) WithGroup(name string) slog.Handler {
	return maskedHandler{h.Handler.WithGroup(name), h.mask}
}
