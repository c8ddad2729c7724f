package triggers

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// server counts its connections, and can end the one that is open.
type server struct {
	replicator.Source
	opened, closed atomic.Int32
	ended          atomic.Bool
}

func (s *server) Triggers() replicator.TriggerReader {
	s.opened.Add(1)
	s.ended.Store(false)
	return s
}

func (s *server) Read(context.Context, schema.TriggerQuery) (schema.TriggerList, error) {
	if s.ended.Load() {
		return schema.TriggerList{}, errors.New("the connection has ended")
	}
	return schema.TriggerList{}, nil
}

func (s *server) Close() { s.closed.Add(1) }

func TestAConnectionIsReusedReplacedAndClosedWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &server{}
		source := NewSource(func() (replicator.Source, error) { return db, nil }, nil)
		ask := func(wantOpened int32) {
			t.Helper()
			if _, err := source.Triggers(t.Context(), schema.TriggerQuery{}); err != nil || db.opened.Load() != wantOpened {
				t.Fatalf("%d connections were opened, want %d: %v", db.opened.Load(), wantOpened, err)
			}
		}
		ask(1)
		ask(1)
		db.ended.Store(true)
		ask(2)
		time.Sleep(idleTimeout + time.Second)
		if db.closed.Load() != 2 {
			t.Fatalf("%d of 2 connections were closed", db.closed.Load())
		}
	})
}
