// Package triggers lets a database target ask which triggers its pipeline's source has too.
package triggers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// idleTimeout is how long a connection waits for the next question. The capture may need its place.
const idleTimeout = 5 * time.Second

// Source implements [applier.Source], for one connection to a target or for one check.
type Source struct {
	source func() (replicator.Source, error)
	tables func() []*schema.Table

	mu sync.Mutex
	// reader belongs to readerOf. Each session of the capture has another source.
	reader   replicator.TriggerReader
	readerOf replicator.Source
	idle     *time.Timer
}

// NewSource connects only once it is asked for triggers.
func NewSource(source func() (replicator.Source, error), tables func() []*schema.Table) *Source {
	return &Source{source: source, tables: tables}
}

// Tables returns the latest definitions.
func (s *Source) Tables() []*schema.Table { return s.tables() }

// Triggers reads a table's triggers as they are now.
func (s *Source) Triggers(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasIdle := s.reader != nil
	list, err := s.read(ctx, query)
	// The server may have ended the connection since the last question.
	if err != nil && wasIdle && ctx.Err() == nil {
		list, err = s.read(ctx, query)
	}
	if err != nil {
		return list, fmt.Errorf("ask the source which triggers it has too: %w", err)
	}
	s.idle.Reset(idleTimeout)
	return list, nil
}

func (s *Source) read(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	source, err := s.source()
	if err != nil {
		return schema.TriggerList{}, err
	}
	if s.reader == nil || source != s.readerOf {
		s.disconnect()
		s.reader = source.Triggers()
		s.readerOf = source
		s.idle = time.AfterFunc(idleTimeout, s.Close)
	}
	list, err := s.reader.Read(ctx, query)
	if err != nil {
		s.disconnect()
	}
	return list, err
}

// Close ends the connection, if there is one. A later question makes another.
func (s *Source) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
}

func (s *Source) disconnect() {
	if s.reader != nil {
		s.idle.Stop()
		s.reader.Close()
		s.reader = nil
	}
}
