package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// slicer is a capture's [replicator.Chunker].
type slicer struct {
	source  *source
	capture *capture
	unseen  unseen

	// The rest belongs to the stream's goroutine. looked is a view that was asked for at lookedAt.
	looked   *view
	lookedAt time.Time
	// writers are those that a table's copy waits for, under the ID of its publishing.
	writers map[publishedTable][]uint32
}

type publishedTable struct {
	oid uint32
	id  string
}

// Sorts leaves out keys of an extension's type, whose operators aren't on the search path,
// and keys that may not find their own place when they are sent back.
func (s *slicer) Sorts(def *schema.Table) bool {
	if len(def.Key) == 0 || def.InsertsOnly || def.WithholdsKey() {
		return false
	}
	ambiguous := slices.Contains(ambiguousEncodings, s.capture.watcher.encoding)
	return !slices.ContainsFunc(def.Key, func(at int) bool {
		t := def.Columns[at].Type
		return mayBeOfExtension(def, t) || ambiguous && slices.Contains(kindsWithText, t.Kind)
	})
}

// ambiguousEncodings have texts that come back from UTF-8 in other codes, which sort elsewhere. EUC_JP has two for № and for Ⅰ.
var ambiguousEncodings = []string{"EUC_JP", "EUC_JIS_2004", "EUC_TW"}

var kindsWithText = []schema.Kind{schema.Text, schema.Enum, schema.JSON, schema.Array, schema.Other}

func mayBeOfExtension(def *schema.Table, t schema.Type) bool {
	isItsBase := func(u schema.UserType) bool { return u.Form == schema.ExtensionForm && u.Name.Local == t.Base }
	return t.Defined != nil && (t.Kind == schema.Other || t.Kind == schema.Array || slices.ContainsFunc(def.Types, isItsBase))
}

func (s *slicer) Wake() { s.capture.wake() }

func (s *slicer) Head(context.Context) (replicator.Watermark, error) {
	c, asked := s.capture, time.Now()
	var v *view
	return func(ctx context.Context) (replicator.Place, bool, error) {
		if v == nil {
			if err := s.lookSince(ctx, asked); err != nil {
				return replicator.Place{}, false, err
			}
			v = s.looked
		}
		settled := c.schemas.settled
		passed := v.head <= c.at.lsn && settled != nil && (settled.serial >= v.serial || c.schemas.clean && settled.catalog == v.catalog)
		return replicator.Place{LSN: uint64(c.at.lsn)}, passed, nil
	}, nil
}

func (s *slicer) lookSince(ctx context.Context, asked time.Time) (err error) {
	if s.lookedAt.After(asked) {
		return nil
	}
	c := s.capture
	s.lookedAt = time.Now()
	if s.looked, err = c.watcher.look(ctx); err != nil || s.looked.head <= c.at.lsn {
		return err
	}
	return c.watcher.flushTo(ctx, s.looked.head)
}

// beginSlices starts the copies that the log reads by itself.
func (c *capture) beginSlices(ctx context.Context) error {
	cat, begun := c.watcher.latest.Load().catalog, false
	for _, u := range c.copyable(cat, cat, inSlices) {
		t := c.tables[u.oid]
		if t.settledWith == nil {
			continue
		}
		if waits, err := c.slicer.awaitsWriters(ctx, t, u); err != nil {
			return err
		} else if waits {
			continue
		}
		draft, settledWith := t.revision(), t.settledWith
		draft.note.Complete = t.note.Published
		if _, _, err := c.define(draft); err != nil {
			return err
		}
		t.settledWith, begun = settledWith, true
		if err := c.log.Append(&schema.Record{Op: schema.CopyBegin, Table: t.def}); err != nil {
			return err
		}
	}
	if !begun {
		return nil
	}
	return c.commit()
}

// awaitsWriters reports whether a transaction is open that may have written a table before it was
// published. The stream will lack those rows, so the copy must see them.
func (s *slicer) awaitsWriters(ctx context.Context, t *table, u *unit) (bool, error) {
	if t.note.Complete == t.note.Published {
		return false, nil
	}
	var open []uint32
	key := publishedTable{u.oid, t.note.Published}
	earlier, known := s.writers[key]
	err := s.capture.watcher.with(func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `WITH l AS MATERIALIZED (SELECT * FROM pg_locks)
			SELECT array_agg(x.transactionid::text::oid) FROM l x JOIN l r USING (virtualtransaction)
			WHERE x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock' AND r.relation = ANY ($1) AND r.mode = 'RowExclusiveLock'
			AND r.database = `+pgdb.DatabaseOID, u.memberOIDs()).Scan(&open)
	})
	if err != nil {
		return false, fmt.Errorf("look for open writes to %s: %w", u.name, err)
	}
	warning := ""
	if known {
		open = slices.DeleteFunc(open, func(xid uint32) bool { return !slices.Contains(earlier, xid) })
	}
	if s.writers[key] = open; len(open) == 0 {
		delete(s.writers, key)
	} else if known {
		warning = fmt.Sprintf("the copy of %s waits for transaction %d, which wrote to it before it was published; end that", u.name, open[0])
	}
	s.capture.log.Warn(fmt.Sprint("writers ", u.oid), warning)
	return len(open) > 0, nil
}

type sliceReader struct {
	*slicer
	conn *pgx.Conn
}

func (s *slicer) Open(ctx context.Context) (replicator.Reader, error) {
	config := s.capture.config.Copy()
	// Without statistics the planner may sort the whole table for each slice.
	config.RuntimeParams["enable_sort"], config.RuntimeParams["lock_timeout"] = "off", "2s"
	return s.capture.readers.Lease(func() (replicator.Reader, error) {
		conn, err := pgdb.Connect(ctx, config)
		return sliceReader{s, conn}, err
	}), nil
}

func (r sliceReader) Close() { hangUp(r.conn) }

var errAltered = errors.New("the table is being altered")

func (r sliceReader) unitOf(def *schema.Table) (*unit, error) {
	t, err := restored(def)
	if err != nil {
		return nil, err
	}
	u := r.capture.watcher.latest.Load().unit[t.note.OID]
	if u == nil || u.name != def.Name {
		return nil, errAltered
	}
	return u, nil
}

func (r sliceReader) Estimate(ctx context.Context, def *schema.Table) (count int64) {
	if u, err := r.unitOf(def); err == nil {
		_ = estimate(ctx, r.conn, map[schema.TableID]*unit{def.ID: u}, func(_ schema.TableID, rows int64) { count = rows }) // the read will say why
	}
	return count
}

func (r sliceReader) Read(ctx context.Context, def *schema.Table, span replicator.Span, emit func(schema.Row) error) (taken time.Time, err error) {
	defer func() { err = r.source.explainSetting(ctx, err) }()
	u, err := r.unitOf(def)
	if err != nil {
		return taken, err
	}
	if err := r.unseen.await(ctx, r.conn); err != nil {
		return taken, err
	}
	if _, err := r.conn.Exec(ctx, "BEGIN READ ONLY; SELECT FROM "+u.from()+" LIMIT 0"); err != nil {
		return taken, err
	}
	var oid uint32
	if err := r.conn.QueryRow(ctx, `SELECT $1::text::regclass::oid, now()`, pgdb.QuoteName(u.name)).Scan(&oid, &taken); err != nil {
		return taken, err
	}
	if oid != u.oid {
		return taken, errAltered
	}
	if err := copyRows(ctx, r.conn, def, spanSQL(def, u, span)+"; COMMIT", emit); err != nil {
		return taken, err
	}
	return taken.UTC(), nil
}

func copyRows(ctx context.Context, conn *pgx.Conn, def *schema.Table, sql string, emit func(schema.Row) error) error {
	_, err := conn.PgConn().CopyTo(ctx, &copyDecoder{def: def, emit: emit}, sql)
	if pgdb.IsBadText(err) {
		return fault.Refused(fmt.Errorf("it has text with no form in UTF-8: %w", err), "correct the value, or exclude its column")
	}
	return err
}

func spanSQL(def *schema.Table, u *unit, span replicator.Span) string {
	key := "(" + columnList(def, def.Key) + ")"
	tuple := func(row schema.Row) string {
		var values []string
		for _, v := range row.Values(nil) {
			values = append(values, pgdb.Literal(string(v.Data)))
		}
		return "(" + strings.Join(values, ", ") + ")"
	}
	var condition, order string
	if span.Limit > 0 {
		order = fmt.Sprint(orderByKey(def), " LIMIT ", span.Limit)
	}
	if span.After != nil {
		condition = key + " > " + tuple(span.After)
	} else if span.Keys != nil {
		var each []string
		for _, row := range span.Keys {
			each = append(each, key+" = "+tuple(row))
		}
		condition = strings.Join(each, " OR ")
	}
	return copySQL(def, u, condition, order)
}

func orderByKey(def *schema.Table) string { return " ORDER BY " + columnList(def, def.Key) }

func columnList(def *schema.Table, positions []int) string {
	var names []string
	for _, at := range positions {
		names = append(names, pgdb.Quote(def.Columns[at].Name))
	}
	return strings.Join(names, ", ")
}
