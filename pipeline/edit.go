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
	replicas       map[replicaKey]replica
	letters        map[letterKey]letter
	removedLetters []letterKey
	removedTargets []string
	forgotten      []version
}

func (l *ledger) newEdit() *edit {
	return &edit{
		ledger: l, source: l.source,
		targets: map[string]targetRecord{}, replicas: map[replicaKey]replica{}, letters: map[letterKey]letter{},
	}
}

func (e *edit) isEmpty() bool {
	return e.source == e.ledger.source && len(e.raw.Puts)+len(e.raw.Deletes)+len(e.raw.Trims)+
		len(e.definitions)+len(e.targets)+len(e.replicas)+len(e.letters)+len(e.removedLetters)+len(e.removedTargets)+len(e.forgotten) == 0
}

// changeTarget edits a target's record as the edit has it so far.
func (e *edit) changeTarget(id string, change func(*targetRecord)) {
	before, edited := e.targets[id]
	if !edited {
		before = e.ledger.targets[id]
	}
	after := before
	change(&after)
	if after != before {
		e.targets[id] = after
	}
}

// liveTables returns the definitions in force as the edit has them so far.
func (e *edit) liveTables() []*schema.Table {
	tables := maps.Clone(e.ledger.tables)
	for _, d := range e.definitions {
		tables[d.Table.ID] = d.Table
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(tables)), func(t *schema.Table) bool { return t.Dropped })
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
	for key, c := range e.replicas {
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
		write.DeletePrefixes = append(write.DeletePrefixes, k.keptTopics(name))
	}
	for _, v := range e.forgotten {
		write.Deletes = append(write.Deletes, k.definition(v))
	}
	for _, key := range e.removedReplicas() {
		write.Deletes = append(write.Deletes, k.copy(key))
	}
	return write
}

// removedReplicas returns the replicas of removed targets and forgotten tables.
func (e *edit) removedReplicas() (removed []replicaKey) {
	if len(e.removedTargets)+len(e.forgotten) == 0 {
		return nil
	}
	for key := range e.ledger.replicas {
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
	for _, key := range e.removedReplicas() {
		delete(l.replicas, key)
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
		for _, key := range d.Table.ForeignKeys {
			if !slices.Contains(l.children[key.Parent], d.Table.ID) {
				l.children[key.Parent] = append(l.children[key.Parent], d.Table.ID)
			}
		}
		if latest := l.tables[d.Table.ID]; latest == nil || latest.Version < d.Table.Version {
			l.tables[d.Table.ID] = d.Table
		}
	}
	maps.Copy(l.targets, e.targets)
	maps.Copy(l.replicas, e.replicas)
	maps.Copy(l.letters, e.letters)
	for _, key := range e.removedLetters {
		delete(l.letters, key)
	}

	l.owing = false
	for key, r := range l.replicas {
		table := l.tables[key.table]
		l.owing = l.owing || r.Resend.Owed != 0 && table != nil && !table.Dropped
	}

	l.wanted, l.copying = nil, false
	for id, table := range l.tables {
		if table.Dropped || !l.awaitsRows(id) {
			continue
		}
		l.copying = true
		for name, target := range l.targets {
			if !target.Detached && l.replicas[replicaKey{name, id}].wanted() {
				l.wanted = append(l.wanted, id)
				break
			}
		}
	}
	slices.Sort(l.wanted)
}
