package display

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/state"
	"rowrelay/pipeline/transform"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// entriesPerPage bounds the work for a query that matches little.
	entriesPerPage = changelog.RecentEntries
	// pollTimeout is how long a query waits for the log to grow.
	pollTimeout = 2 * time.Second
)

// Query chooses among a log's changes.
type Query struct {
	// After, if set, asks for those that follow a position, and waits a while for any. Otherwise it asks for the latest.
	After  *uint64
	Tables []string
	Ops    []string
	Limit  int
}

func (q Query) validate() error {
	known := slices.Collect(maps.Values(opNames))
	for _, op := range q.Ops {
		if !slices.Contains(known, op) {
			return fmt.Errorf("%q is no operation; use insert, update, delete, truncate, cascade, copy or repair", op)
		}
	}
	return replicator.Filter{Tables: q.Tables}.Validate()
}

func (q Query) matches(r schema.Record) bool {
	if r.Origin == nil || q.Ops != nil && !slices.Contains(q.Ops, opNames[r.Op]) {
		return false
	}
	return replicator.Filter{Tables: q.Tables}.Selects(r.Table.Name, "")
}

// Page is some changes, oldest first.
type Page struct {
	Changes []RowChange `json:"changes"`
	// Position is where the next page starts.
	Position uint64 `json:"position"`
	// Missed counts the records that the log had forgotten before they were asked for.
	Missed uint64 `json:"missed"`
}

// ReadPage answers a query. It never keeps the log from being trimmed.
func ReadPage(ctx context.Context, s *state.State, log *changelog.Log, concealer *transform.Concealer, q Query) (Page, error) {
	if err := q.validate(); err != nil {
		return Page{}, err
	}
	p := &pager{log: log, concealer: concealer, query: q, page: Page{Changes: []RowChange{}}}
	if q.After == nil {
		p.readBack(s.End())
		return p.page, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	_ = s.Await(ctx, func(v state.View) bool { return v.End() > *q.After }) // or else the page is empty
	p.readOn(*q.After, s.End())
	return p.page, nil
}

type pager struct {
	log       *changelog.Log
	concealer *transform.Concealer
	query     Query
	page      Page
}

func (p *pager) isFull() bool { return len(p.page.Changes) >= p.query.Limit }

func (p *pager) add(r schema.Record) {
	if p.query.matches(r) && !p.isFull() {
		p.concealer.Conceal(&r)
		p.page.Changes = append(p.page.Changes, Change(&r))
	}
}

func (p *pager) readBack(end uint64) {
	p.page.Position = end
	seq := end
	for entries := 0; seq > 0 && !p.isFull() && entries < entriesPerPage; entries++ {
		records := p.log.Around(seq)
		if records == nil {
			break
		}
		for _, r := range slices.Backward(records) {
			p.add(r)
		}
		seq = records[0].Seq - 1
	}
	slices.Reverse(p.page.Changes)
}

func (p *pager) readOn(after, end uint64) {
	page := &p.page
	page.Position = min(after, end)
	for entries := 0; page.Position < end && !p.isFull() && entries < entriesPerPage; entries++ {
		records := p.log.Around(page.Position + 1)
		if records == nil {
			next := min(end, max(page.Position+1, p.log.Start()))
			page.Missed += next - page.Position
			page.Position = next
		}
		for _, r := range records {
			if r.Seq > page.Position && !p.isFull() {
				page.Position = r.Seq
				p.add(r)
			}
		}
	}
}
