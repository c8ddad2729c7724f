package sqltarget

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// minRetry is the least time between tries of a merge that a foreign key refused.
const minRetry = 2 * time.Second

// doChores does the work that follows a commit, each piece in a transaction of its
// own. The entries say what is due, so a crash only puts it off.
func (s *session) doChores() error {
	if err := s.mergeEnded(); err != nil {
		return err
	}
	if len(s.chores) == 0 {
		return nil
	}
	for _, t := range s.all() {
		if err := s.tidyParked(t); err != nil {
			return blame(t.ID, err)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.chores)) {
		if t := s.tables[id]; t != nil {
			if err := s.followIndexes(t); err != nil {
				return blame(id, err)
			}
		}
	}
	clear(s.chores)
	if s.begun || len(s.unsaved) > 0 {
		return s.commit()
	}
	return nil
}

// merger is a table whose copy has ended in staging.
type merger struct {
	*table
	visible *sink
}

func (m merger) neighbours() []schema.Name {
	return slices.Concat(m.visible.found.Parents, m.visible.found.Children)
}

// mergeEnded merges the copies that have ended. Those that the target's foreign
// keys tie together go in one statement, and wait in staging until that passes.
func (s *session) mergeEnded() error {
	due := slices.DeleteFunc(s.all(), func(t *table) bool { return t.Copy != ended || s.feed.Stale(t.ID) })
	started := time.Now()
	if len(due) > 0 && s.waiting != nil && started.Before(s.retry) && len(s.chores) == 0 {
		return nil
	}
	s.waiting = nil
	var mergers []merger
	for _, t := range due {
		visible, err := s.visibleSink(&t.entry, false)
		if err == nil {
			err = t.checkDemands(visible.layout)
		}
		if err != nil {
			return blame(t.ID, err)
		}
		mergers = append(mergers, merger{t, visible})
	}
	for len(mergers) > 0 {
		var group []merger
		group, mergers = s.tied(mergers)
		err := s.merge(group)
		if s.cause(err) == Orphan {
			t := group[0].table
			cause := fmt.Errorf("the copy of table %s waits for a foreign key of the target: %s", t.Definition.Name, reply(err))
			const cure = "it goes on once the other table is copied; if that isn't mirrored, add or delete the rows there"
			s.waiting = blame(t.ID, fault.Refused(cause, cure))
			s.warn(t, "merge", s.waiting.Error())
			err = s.abandon()
			mergers = s.reloaded(mergers)
		}
		if err != nil {
			return blame(group[0].ID, s.explainMerge(err, group))
		}
	}
	s.retry = time.Now().Add(max(minRetry, 10*time.Since(started)))
	return nil
}

func (s *session) reloaded(mergers []merger) []merger {
	for i := range mergers {
		mergers[i].table = s.tables[mergers[i].ID]
	}
	return mergers
}

func (s *session) explainMerge(err error, group []merger) error {
	t := group[0].table
	switch s.cause(err) {
	case Missing:
		return suspectChange(t.Definition, err)
	case Rejected, Duplicate:
		failure := fmt.Errorf("the target refuses the copy of table %s: %s", t.Definition.Name, reply(err))
		cure := "change the target so that it takes the rows"
		if s.cause(err) == Duplicate && slices.ContainsFunc(group, func(m merger) bool { return m.visible.found.ActsOnDelete }) {
			cure += "; if values have only moved between rows, make that constraint DEFERRABLE"
		}
		return fault.Refused(failure, cure)
	}
	return s.explainDDL(err, "merge the copy into", t.Name, ToWrite)
}

// tied splits off the first merger, with all that foreign keys lead to from it.
func (s *session) tied(mergers []merger) (group, rest []merger) {
	group, rest = mergers[:1:1], mergers[1:]
	for i := 0; i < len(group) && s.traits.ForeignKeysAct; i++ {
		for _, name := range group[i].neighbours() {
			if at := slices.IndexFunc(rest, func(m merger) bool { return m.table == s.holder(name) }); at >= 0 {
				group = append(group, rest[at])
				rest = slices.Delete(rest, at, at+1)
			}
		}
	}
	return group, rest
}

// merge changes only the rows that differ. If their unique values are in each
// other's way, it deletes and inserts them instead, unless that could cascade.
func (s *session) merge(group []merger) error {
	err := s.mergeBy(group, false)
	if s.cause(err) != Duplicate {
		return err
	}
	if err := s.abandon(); err != nil {
		return err
	}
	return s.mergeBy(s.reloaded(group), true)
}

func (s *session) mergeBy(group []merger, reinsert bool) error {
	// Those that are written as a replica writes go first, since no foreign key checks them.
	var unchecked, statements []string
	var typed []Typed
	tied := false
	for _, m := range group {
		if err := s.governAnew(m.table); err != nil {
			return blame(m.ID, err)
		}
		shaped, err := s.reshape(m)
		if s.cause(err) != Duplicate { // which another try may get past
			err = s.explainDDL(err, "alter", m.Name, ToAlter)
		}
		if shaped.done || err != nil {
			return blame(m.ID, err)
		}
		visible, err := s.visibleSink(&m.entry, true)
		if err != nil {
			return blame(m.ID, err)
		}
		more, err := s.planMerge(m, visible, shaped, reinsert)
		if err != nil {
			return blame(m.ID, err)
		}
		typed = append(typed, visible.layout.typed)
		if s.replicates(m.Name) {
			unchecked = append(unchecked, more...)
			continue
		}
		statements = append(statements, more...)
		tied = tied || len(m.neighbours()) > 0
	}
	if tied {
		statements = s.conn.Together(statements)
	}
	if err := s.exec(slices.Concat(s.traits.CheckNow, s.asReplica(unchecked...), statements)...); err != nil {
		return err
	}
	if err := s.write(s.guardColumns(typed)); err != nil {
		return err
	}
	for _, m := range group {
		if err := s.endMerge(m.table); err != nil {
			return blame(m.ID, err)
		}
	}
	return s.commit()
}

// planMerge returns the statements for a table that has its new definition. It first
// sets the user's values aside, if a row that stays may be deleted and inserted again.
func (s *session) planMerge(m merger, visible *sink, shaped reshaped, reinsert bool) ([]string, error) {
	l := visible.layout
	staging, err := s.stagingLayout(&m.entry, l)
	if err != nil {
		return nil, err
	}
	if shaped.emptied {
		return s.inserts(l, staging, shaped.aside, allOf(nil)), nil
	}
	if decided := s.regimes[m.Name]; s.replicates(m.Name) {
		reinsert = reinsert && !decided.keysAct
	} else {
		reinsert = reinsert && !visible.found.ActsOnDelete
	}
	pinned := len(l.where(func(p int) bool { return l.Columns[p].Fixed && !l.InKey(p) })) > 0
	var values *aside
	if !m.Shared && visible.extra && (reinsert || pinned || len(l.Source.Key) == 0 || m.Pairings != nil) {
		values, err = s.setAside(m.table)
		if err != nil {
			return nil, err
		}
	}
	return s.mergeStatements(m.table, l, staging, values, reinsert), nil
}

func (s *session) endMerge(t *table) error {
	if err := s.change(t.Name, Steps{Then: s.dropSpares(t.ID)}, merged(t.entry)); err != nil {
		return s.explainDDL(err, "drop the staging of", t.Name, ToAlter)
	}
	s.warn(t, "merge", "")
	return nil
}

func merged(e entry) entry {
	e.Shape, e.Pairings, e.Checked = nil, nil, nil
	e.Copy, e.Staged, e.Filled = settled, false, true
	return e
}

// mergeStatements makes a table, called t, equal to its staging, called s.
func (s *session) mergeStatements(t *table, visible, staging *Layout, own *aside, reinsert bool) []string {
	var sameKey, sameRow, sameFixed, values []string
	var set []int
	for p := range visible.Columns {
		column, staged := &visible.Columns[p], visible.fromStaging(staging, p)
		same := "(" + column.Match("t."+column.SQL, staged) + ")"
		if visible.InKey(p) {
			sameKey = append(sameKey, "t."+column.SQL+" = "+s.keyOperand(column, &staging.Columns[p], staged))
		}
		if column.Computed {
			continue
		}
		sameRow = append(sameRow, same)
		if column.Fixed {
			sameFixed = append(sameFixed, same)
		} else {
			set, values = append(set, p), append(values, staged)
		}
	}
	columns, values := visible.Targets(set), visible.Values(set, values)
	insertUnless := func(conditions []string) []string {
		return s.inserts(visible, staging, own, "NOT EXISTS (SELECT 1 FROM "+visible.SQL+" AS t WHERE "+allOf(conditions)+")")
	}
	switch {
	case len(sameKey) == 0 && t.Shared && t.Filled:
		s.note(t, "it has no key and existing is keep, so a new copy only added the rows that had no equal")
		return insertUnless(sameRow)
	case len(sameKey) == 0 && t.Shared:
		return s.inserts(visible, staging, own, allOf(nil))
	case len(sameKey) == 0:
		return append([]string{"DELETE FROM " + visible.SQL}, s.inserts(visible, staging, own, allOf(nil))...)
	}
	statements := s.deleteContested(visible, staging)
	if stays := slices.Concat(sameKey, sameFixed); !t.Shared {
		if reinsert {
			stays = slices.Concat(sameKey, sameRow)
		}
		statements = append(statements, s.deleteAs(visible.SQL)+" WHERE NOT EXISTS (SELECT 1 FROM "+staging.SQL+" AS s WHERE "+allOf(stays)+")")
		sameKey = slices.Concat(sameKey, sameFixed)
		if reinsert {
			return append(statements, insertUnless(stays)...)
		}
	}
	if len(columns) > 0 {
		// SQLite would take the word TRUE for a column of that name.
		changed := allOf(sameKey) + " AND NOT coalesce(" + allOf(sameRow) + ", 1 = 0)"
		statements = append(statements, s.conn.UpdateFrom(visible.insist+visible.SQL, staging.SQL, columns, values, changed))
		statements = append(statements, restoreSigns(visible, staging, columns, allOf(sameKey))...)
	}
	return append(statements, insertUnless(sameKey)...)
}

// keyOperand makes a join on a key compare as staging does, where their types differ.
func (s *session) keyOperand(visible, staged *Column, operand string) string {
	if s.isMySQL() && visible.Type != staged.Type && visible.LooseKey && (visible.Existing.Charset != "" || !staged.IsRespelled()) {
		if charset := visible.Existing.Charset; charset != "" {
			operand = "CONVERT(" + operand + " USING " + charset + ")"
		}
		return "CAST(" + operand + " AS BINARY)"
	}
	return operand
}

func (s *session) deleteAs(table string) string {
	if s.isMySQL() {
		return "DELETE t FROM " + table + " AS t"
	}
	return "DELETE FROM " + table + " AS t"
}
