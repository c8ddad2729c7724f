package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rowrelay/internal/codec"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// shownValueSize is where a value is cut for display.
const shownValueSize = 4 << 10

// RowChange is a record as people read it.
type RowChange struct {
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	Op       string    `json:"op"`
	Table    string    `json:"table"`
	Key      string    `json:"key"`
	Columns  []string  `json:"columns"`
	// Before and After lack the values that the source left out.
	Before map[string]*string `json:"before"`
	After  map[string]*string `json:"after"`
}

var opNames = map[schema.Op]string{
	schema.Insert: "insert", schema.Update: "update", schema.Delete: "delete", schema.Truncate: "truncate", schema.Cascade: "cascade", schema.Read: "copy", schema.Repair: "repair",
}

func describeChange(r *schema.Record) RowChange {
	c := RowChange{
		Position: r.Seq, Time: r.Origin.Time.UTC(), Op: opNames[r.Op], Table: r.Table.Name.String(), Key: keyOf(r),
		Before: describeRow(r.Table, r.Before), After: describeRow(r.Table, r.After),
	}
	for _, column := range r.Table.Columns {
		if !column.Withheld {
			c.Columns = append(c.Columns, column.Name)
		}
	}
	return c
}

func describeRow(table *schema.Table, row schema.Row) map[string]*string {
	if row == nil {
		return nil
	}
	shown := map[string]*string{}
	for i, v := range row.Values(nil) {
		column := table.Columns[i]
		switch {
		case column.Withheld || v.State == schema.Absent:
		case column.Masked:
			shown[column.Name] = new(codec.Mask)
		case v.State == schema.Null:
			shown[column.Name] = nil
		default:
			text := codec.Show(table.Engine, column.Type, v.Data[:min(len(v.Data), shownValueSize)])
			if len(v.Data) > shownValueSize {
				text = fmt.Sprintf("%s… (%d bytes in all)", strings.ToValidUTF8(text, ""), len(v.Data))
			}
			shown[column.Name] = &text
		}
	}
	return shown
}

// ChangeQuery chooses among a log's changes.
type ChangeQuery struct {
	// After, if set, asks for those that follow a position, and waits a while for any. Otherwise it is the latest.
	After  *uint64
	Tables []string
	Ops    []string
	Limit  int

	conceal func(*schema.Record)
}

func (q ChangeQuery) validate() error {
	for _, op := range q.Ops {
		if !slices.Contains(strings.Fields("insert update delete truncate cascade copy repair"), op) {
			return fmt.Errorf("%q is no operation; use insert, update, delete, truncate, cascade, copy or repair", op)
		}
	}
	return replicator.Filter{Tables: q.Tables}.Validate()
}

func (q ChangeQuery) skips(r schema.Record) bool {
	return r.Origin == nil || q.Ops != nil && !slices.Contains(q.Ops, opNames[r.Op]) || !(replicator.Filter{Tables: q.Tables}).Selects(r.Table.Name, "")
}

func (q ChangeQuery) describe(r schema.Record) RowChange {
	q.conceal(&r)
	return describeChange(&r)
}

// ChangePage is some changes, oldest first.
type ChangePage struct {
	Changes []RowChange `json:"changes"`
	// Position is where the next page starts.
	Position uint64 `json:"position"`
	// Missed counts the records that the log had forgotten before they were asked for.
	Missed uint64 `json:"missed"`
}

// entriesPerPage bounds the work for a query that matches little.
const entriesPerPage = recentEntries

// Changes reads a log for display, and never holds it back.
func (s *Supervisor) Changes(ctx context.Context, name string, q ChangeQuery) (ChangePage, error) {
	p, err := s.running(name)
	if err == nil {
		err = q.validate()
	}
	if err != nil {
		return ChangePage{}, err
	}
	q.conceal = p.concealer()
	if q.After == nil {
		return p.ledger.latestChanges(q), nil
	}
	waiting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = p.ledger.changed.await(waiting, func() bool { return p.ledger.visibleEnd() > *q.After }) // or else the page is empty
	return p.ledger.changesAfter(*q.After, q), nil
}

func (l *ledger) latestChanges(q ChangeQuery) ChangePage {
	page := ChangePage{Changes: []RowChange{}, Position: l.visibleEnd()}
	for seq, entries := page.Position, 0; seq > 0 && len(page.Changes) < q.Limit && entries < entriesPerPage; entries++ {
		records := l.around(seq)
		if records == nil {
			break
		}
		seq = records[0].Seq - 1
		for _, r := range slices.Backward(records) {
			if !q.skips(r) && len(page.Changes) < q.Limit {
				page.Changes = append(page.Changes, q.describe(r))
			}
		}
	}
	slices.Reverse(page.Changes)
	return page
}

func (l *ledger) changesAfter(after uint64, q ChangeQuery) ChangePage {
	end := l.visibleEnd()
	page := ChangePage{Changes: []RowChange{}, Position: min(after, end)}
	for entries := 0; page.Position < end && len(page.Changes) < q.Limit && entries < entriesPerPage; entries++ {
		records := l.around(page.Position + 1)
		if records == nil {
			next := min(end, max(page.Position+1, min(l.recent.start(), l.store.Bounds(l.keys.log()).Trimmed)))
			page.Position, page.Missed = next, page.Missed+next-page.Position
		}
		for _, r := range records {
			if r.Seq > page.Position && len(page.Changes) < q.Limit {
				if page.Position = r.Seq; !q.skips(r) {
					page.Changes = append(page.Changes, q.describe(r))
				}
			}
		}
	}
	return page
}
