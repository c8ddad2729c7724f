package state

import (
	"maps"
	"reflect"
	"slices"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/schema"
	"rowrelay/wal"
)

// Edit is a change to the state, which is written as a whole. Its View shows the state without the change.
type Edit struct {
	View
	// raw has the keys and logs of which the state keeps no copy.
	raw wal.Write

	source       Source
	definitions  []definition
	targets      map[string]Target
	targetTables map[tableKey]TargetTable
	deadLetters  map[DeadLetterKey]DeadLetter

	removedDefinitions []version
	removedTargets     []string
	removedDeadLetters []DeadLetterKey
}

func (s *State) newEdit() *Edit {
	return &Edit{
		View:         View{s},
		source:       s.source,
		targets:      map[string]Target{},
		targetTables: map[tableKey]TargetTable{},
		deadLetters:  map[DeadLetterKey]DeadLetter{},
	}
}

// Put stores a key of which the state keeps no copy.
func (e *Edit) Put(key string, value []byte) { kv.Put(&e.raw, key, value) }

// DropPrepared deletes the log of a prepared transaction, and the key that lists it.
func (e *Edit) DropPrepared(log string) {
	e.raw.Deletes = append(e.raw.Deletes, log)
	e.raw.DropLogs = append(e.raw.DropLogs, log)
}

// TrimLog forgets the log's records up to one.
func (e *Edit) TrimLog(through uint64) {
	e.raw.Trims = []wal.Trim{{Log: e.s.keys.Log(), Through: through}}
}

// ChangeSource edits the source's record.
func (e *Edit) ChangeSource(change func(*Source)) { change(&e.source) }

// ChangeTarget edits a target's record as the edit has it so far, and returns the result.
func (e *Edit) ChangeTarget(id string, change func(*Target)) Target {
	before, edited := e.targets[id]
	if !edited {
		before = e.Target(id)
	}
	after := before
	change(&after)
	if after != before {
		e.targets[id] = after
	}
	return after
}

// editedTable returns a table in a target as the edit has it so far.
func (e *Edit) editedTable(target string, table schema.TableID) TargetTable {
	if edited, is := e.targetTables[tableKey{target, table}]; is {
		return edited
	}
	return e.TargetTable(target, table)
}

func (e *Edit) changeTable(target string, table schema.TableID, change func(*TargetTable)) {
	before := e.editedTable(target, table)
	after := before
	change(&after)
	if !reflect.DeepEqual(after, before) {
		after.Target = target
		after.Table = table
		e.targetTables[tableKey{target, table}] = after
	}
}

// editedLiveTables returns the tables that aren't dropped, as the edit has them so far.
func (e *Edit) editedLiveTables() []*schema.Table {
	tables := maps.Clone(e.s.tables)
	for _, d := range e.definitions {
		tables[d.Table.ID] = d.Table
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(tables)), func(t *schema.Table) bool { return t.Dropped })
}

func (e *Edit) isEmpty() bool {
	raw := len(e.raw.Puts) + len(e.raw.Deletes) + len(e.raw.Trims)
	changed := len(e.definitions) + len(e.targets) + len(e.targetTables) + len(e.deadLetters)
	removed := len(e.removedDefinitions) + len(e.removedTargets) + len(e.removedDeadLetters)
	return e.source == e.Source() && raw+changed+removed == 0
}

// Encode returns the write that stores the edit.
func (e *Edit) Encode() wal.Write {
	keys := e.s.keys
	write := e.raw
	if e.source != e.Source() {
		kv.Put(&write, keys.source(), kv.Encode(e.source))
	}
	for _, d := range e.definitions {
		kv.Put(&write, keys.definition(versionOf(d.Table)), kv.Encode(d))
	}
	for id, target := range e.targets {
		kv.Put(&write, keys.target(id), target.encode())
	}
	for key, table := range e.targetTables {
		kv.Put(&write, keys.targetTable(key), kv.Encode(table))
	}
	for key, deadLetter := range e.deadLetters {
		kv.Put(&write, keys.deadLetter(key), kv.Encode(deadLetter))
	}
	for _, key := range e.removedDeadLetters {
		write.Deletes = append(write.Deletes, keys.deadLetter(key), keys.DeadLetterRecord(key))
	}
	for _, id := range e.removedTargets {
		write.Deletes = append(write.Deletes, keys.target(id))
		write.DeletePrefixes = append(write.DeletePrefixes, keys.TargetTopics(id))
	}
	for _, v := range e.removedDefinitions {
		write.Deletes = append(write.Deletes, keys.definition(v))
	}
	for _, key := range e.removedTargetTables() {
		write.Deletes = append(write.Deletes, keys.targetTable(key))
	}
	return write
}

// removedTargetTables returns the keys of the table states of the removed targets and of the forgotten tables.
func (e *Edit) removedTargetTables() (removed []tableKey) {
	if len(e.removedTargets)+len(e.removedDefinitions) == 0 {
		return nil
	}
	for key := range e.s.targetTables {
		table := e.Table(key.table)
		isForgotten := table == nil || table.Dropped && slices.Contains(e.removedDefinitions, versionOf(table))
		if isForgotten || slices.Contains(e.removedTargets, key.target) {
			removed = append(removed, key)
		}
	}
	return removed
}

// install makes the state show the edit. The caller holds mu.
func (e *Edit) install() {
	s := e.s
	s.source = e.source
	for _, key := range e.removedTargetTables() {
		delete(s.targetTables, key)
	}
	for _, id := range e.removedTargets {
		delete(s.targets, id)
	}
	for _, v := range e.removedDefinitions {
		s.removeDefinition(v)
	}
	for _, d := range e.definitions {
		s.addDefinition(d)
	}
	maps.Copy(s.targets, e.targets)
	maps.Copy(s.targetTables, e.targetTables)
	maps.Copy(s.deadLetters, e.deadLetters)
	for _, key := range e.removedDeadLetters {
		delete(s.deadLetters, key)
	}
	s.derive()
}

func (s *State) derive() {
	v := View{s}
	s.hasPendingResend = false
	for key, table := range s.targetTables {
		if table.Resend.IsPending() && v.IsLive(key.table) {
			s.hasPendingResend = true
		}
	}
	s.wanted = nil
	s.isCopying = false
	for id, table := range s.tables {
		if table.Dropped || !v.AwaitsRows(id) {
			continue
		}
		s.isCopying = true
		for _, target := range s.targets {
			if !target.Detached && v.TargetTable(target.ID, id).IsWanted() {
				s.wanted = append(s.wanted, id)
				break
			}
		}
	}
	slices.Sort(s.wanted)
}
