package health

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/internal/fault"
)

type secretMask struct{}

func (secretMask) Text(text string) string { return strings.ReplaceAll(text, "secret", "…") }

func (m secretMask) Error(err error) error {
	if strings.Contains(err.Error(), "secret") {
		return errors.New(m.Text(err.Error()))
	}
	return err
}

func newLogged() (*Health, *strings.Builder) {
	var logged strings.Builder
	return New(slog.New(slog.NewTextHandler(&logged, nil)), secretMask{}), &logged
}

func TestAnOutageBacksOffAndIsLoggedOnce(t *testing.T) {
	h, logged := newLogged()
	outage := errors.New("secret is down")
	first := h.Fail(outage)
	last := first
	for range 20 {
		last = h.Fail(outage)
	}
	if first > 100*time.Millisecond || last < time.Second || last > FaultPause {
		t.Errorf("the pauses went from %s to %s", first, last)
	}
	if !h.IsFailing() || h.Err().Error() != "… is down" || strings.Count(logged.String(), "is down") != 1 {
		t.Errorf("the error is %v, and the log has %s", h.Err(), logged)
	}
	h.Recover()
	if h.IsFailing() || h.Err() != nil || h.Fail(outage) > 100*time.Millisecond {
		t.Error("a recovery must clear the error, and start the pauses anew")
	}
	if pause := h.Fail(fault.Setup(errors.New("no grant"), "give it")); pause != FaultPause {
		t.Errorf("a fault pauses for %s", pause)
	}
}

func TestAWarningIsLoggedOnceThoughItsSourceStartsAgain(t *testing.T) {
	h, logged := newLogged()
	h.Warn("slot", "the secret slot grows")
	h.ClearWarnings()
	if len(h.Warnings()) != 0 {
		t.Fatalf("the warnings are still %q", h.Warnings())
	}
	h.Warn("slot", "the secret slot grows")
	if !slices.Equal(h.Warnings(), []string{"the … slot grows"}) || strings.Count(logged.String(), "grows") != 1 {
		t.Fatalf("the warnings are %q, and the log has %s", h.Warnings(), logged)
	}
}
