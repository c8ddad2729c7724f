package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A sample takes at most these of a table, and sampleTime for all tables.
	sampleRows, sampleBytes = 50_000, 32 << 20
	sampleTime              = 20 * time.Second

	// A page aims at pageBytes, from a first one that is small since nothing is known of the rows' size.
	firstPageRows, pageRows = 16, 5000
	pageBytes               = 2 << 20
	// heldBytes bounds the rows in memory, should a page turn out larger.
	heldBytes = 2 * pageBytes
)

// Sample says how much of a source a check has read.
type Sample struct {
	Rows int64 `json:"rows"`
	// Partial counts the tables of which it hasn't read every row.
	Partial int `json:"partial_tables"`
	// Scan says that it was to read all.
	Scan bool `json:"scan"`
}

// sampling reads a source once, for all its targets.
type sampling struct {
	*Sample
	source  *Checkup
	open    func(context.Context) (replicator.Sampler, error)
	sampler replicator.Sampler
	trials  []rowTrial
	// whole has the tables of which every row was read.
	whole map[schema.TableID]bool
}

type rowTrial struct {
	applier.RowCheck
	checkup *Checkup
}

// rows looks for values that would hold the source or a target.
func (c *check) rows(ctx context.Context, source *Checkup, targets []checkedTarget) {
	tables := c.report.Tables
	source.Sample = &Sample{Scan: c.Scan, Partial: len(tables)}
	s := &sampling{Sample: source.Sample, source: source, open: c.report.OpenSampler, whole: map[schema.TableID]bool{}}
	if !c.Scan {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sampleTime+rereadTime+checkPatience)
		defer cancel()
	}
	for _, t := range targets {
		rows, err := t.target.CheckRows(ctx, t.owner, tables)
		t.addUnlessExplained(err)
		if err == nil {
			s.trials = append(s.trials, rowTrial{rows, t.Checkup})
		}
	}
	s.all(ctx, tables)
	s.reread(ctx)
	s.hangUp()
	for _, trial := range s.trials {
		trial.end()
	}
}

// addUnlessExplained leaves out an error without a cure, if it may follow from one that has been found.
func (c *Checkup) addUnlessExplained(err error) {
	if len(c.Errors) == 0 || fault.Of(err) != nil {
		c.add(err)
	}
}

func (t rowTrial) end() {
	warnings, err := t.Findings()
	t.checkup.warn(warnings)
	t.checkup.add(err)
	t.Close()
}

func (s *sampling) hangUp() {
	if s.sampler != nil {
		s.sampler.Close()
		s.sampler = nil
	}
}

// connect reports whether there is a sampler.
func (s *sampling) connect(ctx context.Context) bool {
	if s.sampler != nil {
		return true
	}
	sampler, err := s.open(ctx)
	if err != nil {
		s.source.addUnlessExplained(err)
		return false
	}
	s.sampler = sampler
	return true
}

func (s *sampling) all(ctx context.Context, tables []*schema.Table) {
	end := time.Now().Add(sampleTime)
	for i, table := range tables {
		left := time.Until(end)
		if !s.Scan && left <= 0 || !s.connect(ctx) {
			return
		}
		// Most tables are small, so one may take more than an equal share.
		share := max(left/time.Duration(len(tables)-i), left/10)
		whole, err := s.read(ctx, table, time.Now().Add(share), func(rows []schema.Row) { s.try(ctx, table, rows) })
		if whole {
			s.whole[table.ID] = true
			s.Partial--
		}
		s.noteUnread(table, err)
	}
}

func (s *sampling) noteUnread(table *schema.Table, err error) {
	if err == nil {
		return
	}
	s.hangUp()
	if errors.Is(err, replicator.ErrBusy) {
		s.source.warn([]string{fmt.Sprintf("the rows of table %s weren't read, since %s; check again later", table.Name, err)})
	} else {
		s.source.addUnlessExplained(fmt.Errorf("read table %s: %w", table.Name, err))
	}
}

// read emits a table's rows in batches, and reports whether those were all.
func (s *sampling) read(ctx context.Context, table *schema.Table, end time.Time, emit func([]schema.Row)) (whole bool, _ error) {
	var at replicator.Cursor
	var held []schema.Row
	var rows, size, heldSize int
	flush := func() {
		if len(held) > 0 {
			emit(held)
		}
		held, heldSize = nil, 0
	}
	for limit := firstPageRows; ; {
		err := s.sampler.Read(ctx, table, &at, limit, func(row schema.Row) error {
			rows, size = rows+1, size+len(row)
			held, heldSize = append(held, slices.Clone(row)), heldSize+len(row)
			if heldSize >= heldBytes || len(held) > pageRows {
				flush()
			}
			return nil
		})
		// A small table goes to the targets in one piece.
		ended := err != nil || at.Done || !s.Scan && (rows >= sampleRows || size >= sampleBytes || time.Now().After(end))
		if ended || limit > firstPageRows {
			flush()
		}
		if ended {
			return at.Done, err
		}
		limit = max(1, min(pageRows, pageBytes/(1+size/max(1, rows))))
	}
}

// try gives rows to each target. One that fails gets no more.
func (s *sampling) try(ctx context.Context, table *schema.Table, rows []schema.Row) {
	s.trials = slices.DeleteFunc(s.trials, func(trial rowTrial) bool {
		err := trial.Try(ctx, table, rows)
		if err != nil {
			trial.checkup.addUnlessExplained(err)
			trial.end()
		}
		return err != nil
	})
	s.Rows += int64(len(rows))
}
