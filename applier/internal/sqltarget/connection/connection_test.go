package connection

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// engine has writes that last until they are released, and a probe that answers as it is told.
type engine struct {
	dialect.Conn
	release  chan error
	wait     dialect.Wait
	probeErr error
}

func (e *engine) Write(context.Context, []*rowbatch.Write) error { return <-e.release }
func (e *engine) Probe(context.Context) (dialect.Wait, error)    { return e.wait, e.probeErr }
func (e *engine) Classify(error) dialect.Cause                   { return dialect.Denied }
func (e *engine) Grant(error, dialect.Right, schema.Name) string { return "GRANT ALL" }

// startWrite leaves a write under way while the session waits for its feed.
func startWrite(ctx context.Context, t *testing.T, e *engine) *Conn {
	e.release = make(chan error)
	c := New(ctx, e, &dialect.Traits{})
	if err := c.Launch(func() error { return c.Send("UPDATE") }); err != nil {
		t.Fatal(err)
	}
	c.SetIdle(true)
	return c
}

func TestWatchShowsALockAndTakesItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		e := &engine{}
		c := startWrite(ctx, t, e)
		var shown []string
		done := make(chan error)
		loader := &engine{wait: dialect.Wait{Lock: "a loader's lock"}}
		go func() { done <- c.Watch(loader, func(text string) { shown = append(shown, text) }) }()
		time.Sleep(watchInterval + time.Second)
		e.release <- nil
		time.Sleep(10 * watchInterval)
		cancel()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		want := []string{"a statement has been running in the target for 2 s, and waits for a loader's lock", ""}
		if !slices.Equal(shown, want) {
			t.Errorf("it showed %q", shown)
		}
	})
}

func TestWatchFailsIfTheServerIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &engine{probeErr: io.EOF}
		c := startWrite(t.Context(), t, e)
		if err := c.Watch(e, nil); !errors.Is(err, ErrSilent) {
			t.Errorf("got %v", err)
		}
		e.release <- io.ErrUnexpectedEOF
		if _, err := c.Read("SELECT 1"); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the next call gives %v, and not the write's error", err)
		}
	})
}

func TestOnlyAStatementsOwnErrorIsExplained(t *testing.T) {
	c := New(t.Context(), &engine{}, &dialect.Traits{})
	table := schema.Name{Local: "items"}
	if err := c.Explain(io.EOF, "alter", table, dialect.ToAlter); fault.Of(err) != nil {
		t.Errorf("the error of earlier rows became %v", err)
	}
	err := c.Explain(OfStatement(io.EOF), "alter", table, dialect.ToAlter)
	if refusal := fault.Of(err); refusal == nil || refusal.Cure != "run: GRANT ALL" {
		t.Errorf("got %v", err)
	}
}
