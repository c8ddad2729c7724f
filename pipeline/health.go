package pipeline

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"rowrelay/config"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
)

// faultPause is how often what needs a person is tried again.
const faultPause = 3 * time.Second

// health is the error and the warnings of a source or a target. It logs their changes.
type health struct {
	logger *slog.Logger
	mask   config.Mask

	failing  atomic.Bool
	mu       sync.Mutex
	err      error
	warnings map[string]string
	logged   map[string]bool // the warnings that the user has been told of
	outage   backoff.ExponentialBackOff
}

func newHealth(logger *slog.Logger, mask config.Mask) *health {
	return &health{
		logger: logger, mask: mask, warnings: map[string]string{}, logged: map[string]bool{},
		outage: backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 1.5, MaxInterval: 2 * time.Second},
	}
}

// fail notes an error, and returns how long to wait before the next try.
func (h *health) fail(err error) time.Duration {
	err = h.mask.Error(connlimit.Explain(err))
	h.mu.Lock()
	defer h.mu.Unlock()
	isNews := h.err == nil || h.err.Error() != err.Error()
	h.err = err
	h.failing.Store(true)
	if fault.Of(err) != nil {
		if isNews {
			h.logger.Error(err.Error())
		}
		return faultPause
	}
	if isNews {
		h.logger.Warn(err.Error() + "; waiting, and trying again")
	}
	return h.outage.NextBackOff()
}

// recovered takes the error back. It is cheap if there is none.
func (h *health) recovered() {
	if !h.failing.Load() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = nil
	h.failing.Store(false)
	h.outage.Reset()
	h.logger.Info("working again")
}

func (h *health) warn(key, text string) {
	text = h.mask.Text(text)
	h.mu.Lock()
	defer h.mu.Unlock()
	if text == "" {
		delete(h.warnings, key)
		delete(h.logged, key)
		return
	}
	if h.warnings[key] = text; !h.logged[key] {
		h.logged[key] = true
		h.logger.Warn(text)
	}
}

// forgetWarnings empties the status, for a source that will repeat what still holds.
func (h *health) forgetWarnings() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.warnings)
}

func (h *health) current() (warnings []string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Values(h.warnings)), h.err
}
