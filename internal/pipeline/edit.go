package pipeline

import (
	"maps"
	"slices"

	"rowrelay/schema"
	"rowrelay/wal"
)

// edit is a change to a ledger, which is written as a whole.
type edit struct {
	ledger *ledger
	// raw holds what the ledger keeps no view of.
	raw            wal.Write
	source         sourceRecord
	definitions    []definition
	targets        map[string]targetRecord
	copies         map[copyKey]copyRecord
	letters        map[letterKey]letter
	removedLetters []letterKey
	removedTargets []string
	forgotten      []version
}

func (l *ledger) newEdit() *edit {
	return &edit{ledger: l, source: l.source, targets: map[string]targetRecord{}, copies: map[copyKey]copyRecord{}, letters: map[letterKey]letter{}}
}

func (e *edit) isEmpty() bool {
	return e.source == e.ledger.source && len(e.raw.Puts)+len(e.raw.Deletes)+len(e.raw.Trims)+
		len(e.definitions)+len(e.targets)+len(e.copies)+len(e.letters)+len(e.removedLetters)+len(e.removedTargets)+len(e.forgotten) == 0
}

// changeCopy edits a copy record as the edit has it so far.
func (e *edit) changeCopy(target string, table schema.TableID, change func(*copyRecord)) {
	key := copyKey{target, table}
	before, edited := e.copies[key]
	if !edited {
		before = e.ledger.copies[key]
	}
	after := before
	if change(&after); after != before {
		after.Target, after.Table = target, table
		e.copies[key] = after
	}
}

// want asks for a new copy. A database gets nothing of the table until then.
// An event target goes on getting its changes, of which it must miss none.
func (e *edit) want(target targetRecord, table schema.TableID, reason string) {
	e.changeCopy(target.Name, table, func(c *copyRecord) {
		if c.Reason, c.Again = reason, !target.Database; target.Database {
			c.From = 0
		}
	})
}

// refresh asks for a new copy, and lets a database that has the table go on getting its changes until then.
func (e *edit) refresh(target targetRecord, table schema.TableID, reason string) {
	e.changeCopy(target.Name, table, func(c *copyRecord) {
		if c.Reason, c.Again = reason, c.From != 0 && c.End != 0 && c.End <= target.Recorded; !c.Again {
			c.From = 0
		}
	})
}

// request is want or refresh.
type request func(e *edit, target targetRecord, table schema.TableID, reason string)

// missed notes that the log lacks changes of a table. Only databases get a copy unasked.
func (e *edit) missed(table schema.TableID, reason string, ask request) {
	for _, target := range e.ledger.targets {
		if target.Database {
			ask(e, target, table, reason)
			continue
		}
		e.changeCopy(target.Name, table, func(c *copyRecord) {
			if c.From != 0 {
				c.Gap = reason
			}
		})
	}
}

// beginCopy gives a copy to the targets that want it.
func (e *edit) beginCopy(table schema.TableID, seq uint64) {
	for _, target := range e.ledger.targets {
		e.changeCopy(target.Name, table, func(c *copyRecord) {
			if target.Detached || (!c.wanted() && !c.underWay()) {
				return
			}
			if c.From == 0 {
				c.From, c.Gap = seq, ""
			}
			c.Begin, c.End, c.Again = seq, 0, false
		})
	}
}

func (e *edit) endCopy(table schema.TableID, seq uint64) {
	for name := range e.ledger.targets {
		e.changeCopy(name, table, func(c *copyRecord) {
			if c.From != 0 && c.End == 0 {
				c.End = seq
			}
		})
	}
}

// join starts a target afresh at the visible end of the log, which it returns.
func (e *edit) join(target targetRecord, reason string) uint64 {
	target.Joined = e.ledger.visibleEnd()
	target.Recorded = target.Joined
	e.targets[target.Name] = target
	for key := range e.ledger.copies {
		if key.target == target.Name {
			e.changeCopy(key.target, key.table, func(c *copyRecord) { *c = copyRecord{Reason: reason} })
		}
	}
	return target.Joined
}

// encode returns the write that stores the edit.
func (e *edit) encode() wal.Write {
	k, write := e.ledger.keys, e.raw
	if e.source != e.ledger.source {
		put(&write, k.source(), e.source)
	}
	for _, d := range e.definitions {
		put(&write, k.definition(versionOf(d.Table)), d)
	}
	for name, target := range e.targets {
		put(&write, k.targets()+name, target)
	}
	for key, c := range e.copies {
		put(&write, k.copy(key), c)
	}
	for key, l := range e.letters {
		put(&write, k.letter(key), l)
	}
	for _, key := range e.removedLetters {
		write.Deletes = append(write.Deletes, k.letter(key), k.letterBody(key))
	}
	for _, name := range e.removedTargets {
		write.Deletes = append(write.Deletes, k.targets()+name)
	}
	for _, v := range e.forgotten {
		write.Deletes = append(write.Deletes, k.definition(v))
	}
	for _, key := range e.removedCopies() {
		write.Deletes = append(write.Deletes, k.copy(key))
	}
	return write
}

// removedCopies returns the copy records of removed targets and forgotten tables.
func (e *edit) removedCopies() (removed []copyKey) {
	if len(e.removedTargets)+len(e.forgotten) == 0 {
		return nil
	}
	for key := range e.ledger.copies {
		table := e.ledger.tables[key.table]
		if table == nil || slices.Contains(e.removedTargets, key.target) || (table.Dropped && slices.Contains(e.forgotten, versionOf(table))) {
			removed = append(removed, key)
		}
	}
	return removed
}

// install makes the ledger show the edit. The caller holds its mu.
func (e *edit) install() {
	l := e.ledger
	l.source = e.source
	for _, key := range e.removedCopies() {
		delete(l.copies, key)
	}
	for _, name := range e.removedTargets {
		delete(l.targets, name)
	}
	for _, v := range e.forgotten {
		if l.definitions[v].Table.Dropped {
			delete(l.tables, v.table)
		}
		delete(l.definitions, v)
	}
	for _, d := range e.definitions {
		l.definitions[versionOf(d.Table)] = d
		if latest := l.tables[d.Table.ID]; latest == nil || latest.Version < d.Table.Version {
			l.tables[d.Table.ID] = d.Table
		}
	}
	maps.Copy(l.targets, e.targets)
	maps.Copy(l.copies, e.copies)
	maps.Copy(l.letters, e.letters)
	for _, key := range e.removedLetters {
		delete(l.letters, key)
	}

	l.wanted, l.copying = nil, false
	for id, table := range l.tables {
		if table.Dropped || !l.awaitsRows(id) {
			continue
		}
		l.copying = true
		for name, target := range l.targets {
			if !target.Detached && l.copies[copyKey{name, id}].wanted() {
				l.wanted = append(l.wanted, id)
				break
			}
		}
	}
	slices.Sort(l.wanted)
}
