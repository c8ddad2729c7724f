// Package health keeps the current error and warnings of a source or a target, logs their changes, and paces its retries.
package health

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
)

// FaultPause is how often something that needs a person is tried again.
const FaultPause = 3 * time.Second

// Mask hides secrets in what the user is shown.
type Mask interface {
	Text(text string) string
	Error(err error) error
}

// Health is safe for concurrent use.
type Health struct {
	logger *slog.Logger
	mask   Mask
	// failing is err != nil, for those who ask too often to take the lock.
	failing atomic.Bool

	mu       sync.Mutex
	err      error
	warnings map[string]string
	// logged has the keys of the warnings that the user has been told of.
	logged map[string]bool
	outage backoff.ExponentialBackOff
}

// New returns the health of something that works.
func New(logger *slog.Logger, mask Mask) *Health {
	return &Health{
		logger:   logger,
		mask:     mask,
		warnings: map[string]string{},
		logged:   map[string]bool{},
		outage: backoff.ExponentialBackOff{
			InitialInterval:     50 * time.Millisecond,
			RandomizationFactor: 0.2,
			Multiplier:          1.5,
			MaxInterval:         2 * time.Second,
		},
	}
}

// Logger returns the logger of the source or target.
func (h *Health) Logger() *slog.Logger { return h.logger }

// Mask returns what hides its secrets.
func (h *Health) Mask() Mask { return h.mask }

// Fail notes an error, and returns how long to wait before the next try.
func (h *Health) Fail(err error) time.Duration {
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
		return FaultPause
	}
	if isNews {
		h.logger.Warn(err.Error() + "; waiting, and trying again")
	}
	return h.outage.NextBackOff()
}

// Recover clears the error. It is cheap if there is none.
func (h *Health) Recover() {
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

// IsFailing reports whether there is an error.
func (h *Health) IsFailing() bool { return h.failing.Load() }

// Err returns the error, or nil.
func (h *Health) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// Warn shows a warning in place of any with the same key, and logs the first. An empty text clears it.
func (h *Health) Warn(key, text string) {
	text = h.mask.Text(text)
	h.mu.Lock()
	defer h.mu.Unlock()
	if text == "" {
		delete(h.warnings, key)
		delete(h.logged, key)
		return
	}
	h.warnings[key] = text
	if !h.logged[key] {
		h.logged[key] = true
		h.logger.Warn(text)
	}
}

// ClearWarnings is for a source that starts again, and will repeat those that still hold. They aren't logged twice.
func (h *Health) ClearWarnings() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.warnings)
}

// Warnings returns them, sorted.
func (h *Health) Warnings() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Values(h.warnings))
}
