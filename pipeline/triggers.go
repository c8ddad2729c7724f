package pipeline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"rowrelay/applier"
	compiled "rowrelay/config/spec"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// readerIdle is how long a connection waits for the next question. The capture may need its place.
const readerIdle = 5 * time.Second

// sourceView is the [applier.Source] of one session or check.
type sourceView struct {
	source func() (replicator.Source, error)
	tables func() []*schema.Table

	mu sync.Mutex
	// reader is readerOf's. Each capture has another source.
	reader   replicator.TriggerReader
	readerOf replicator.Source
	idle     *time.Timer
}

func (f *feed) Source() applier.Source {
	p := f.delivery.pipeline
	return &sourceView{source: p.latestSource, tables: p.liveTables}
}

// checkTriggers is the part of a target's check that needs the source.
func checkTriggers(ctx context.Context, target applier.Target, settings *compiled.Pipeline, tables []*schema.Table) error {
	database, is := target.(applier.Database)
	if !is {
		return nil
	}
	source := sync.OnceValues(settings.Source.Open)
	view := &sourceView{source: source, tables: func() []*schema.Table { return tables }}
	defer view.Close()
	return database.CheckTriggers(ctx, settings.Name, view)
}

func (v *sourceView) Tables() []*schema.Table { return v.tables() }

func (v *sourceView) Triggers(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	wasIdle := v.reader != nil
	list, err := v.read(ctx, query)
	// The server may have ended the connection since the last question.
	if err != nil && wasIdle && ctx.Err() == nil {
		list, err = v.read(ctx, query)
	}
	if err != nil {
		return list, fmt.Errorf("ask the source which triggers it has too: %w", err)
	}
	v.idle.Reset(readerIdle)
	return list, nil
}

func (v *sourceView) read(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	source, err := v.source()
	if err != nil {
		return schema.TriggerList{}, err
	}
	if v.reader == nil || source != v.readerOf {
		v.hangUp()
		v.reader, v.readerOf, v.idle = source.Triggers(), source, time.AfterFunc(readerIdle, v.Close)
	}
	list, err := v.reader.Read(ctx, query)
	if err != nil {
		v.hangUp()
	}
	return list, err
}

func (v *sourceView) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hangUp()
}

func (v *sourceView) hangUp() {
	if v.reader != nil {
		v.idle.Stop()
		v.reader.Close()
		v.reader = nil
	}
}
