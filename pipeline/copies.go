package pipeline

import (
	"reflect"
	"time"

	"rowrelay/schema"
)

// replica returns one as the edit has it so far.
func (e *edit) replica(target string, table schema.TableID) replica {
	key := replicaKey{target, table}
	r, edited := e.replicas[key]
	if !edited {
		return e.ledger.replicas[key]
	}
	return r
}

func (e *edit) changeReplica(target string, table schema.TableID, change func(*replica)) {
	before := e.replica(target, table)
	after := before
	change(&after)
	if !reflect.DeepEqual(after, before) {
		after.Target, after.Table = target, table
		e.replicas[replicaKey{target, table}] = after
	}
}

// want asks for a new copy. A database gets nothing of the table until then.
// An event target goes on getting its changes, of which it must miss none.
func (e *edit) want(target targetRecord, table schema.TableID, reason string) {
	e.changeReplica(target.ID, table, func(r *replica) {
		r.outdate(reason)
		if target.Database {
			r.stop()
		}
	})
}

// refresh asks for a new copy, and lets a database that has the table go on getting its changes until then.
func (e *edit) refresh(target targetRecord, table schema.TableID, reason string) {
	e.changeReplica(target.ID, table, func(r *replica) {
		r.outdate(reason)
		if r.End == 0 || r.End > target.Recorded {
			r.stop()
		}
	})
}

// request is want or refresh.
type request func(e *edit, target targetRecord, table schema.TableID, reason string)

// missed notes that the log lacks changes of a table.
func (e *edit) missed(table schema.TableID, reason string, ask request) {
	for _, target := range e.ledger.targets {
		if target.Database {
			ask(e, target, table, reason)
			continue
		}
		e.gap(target, table, reason)
	}
}

// beginCopy gives a copy to the targets that want it.
func (e *edit) beginCopy(table schema.TableID, seq uint64) {
	for _, target := range e.ledger.targets {
		if !target.Detached {
			e.changeReplica(target.ID, table, func(r *replica) { r.begin(seq) })
		}
	}
}

func (e *edit) endCopy(table schema.TableID, seq uint64, rows int64) {
	now := time.Now().UTC().Truncate(time.Second)
	for id := range e.ledger.targets {
		e.changeReplica(id, table, func(r *replica) { r.end(seq, rows, now) })
	}
}

// join starts a target afresh at the visible end of the log, which it returns.
func (e *edit) join(target targetRecord, reason string) uint64 {
	target.Joined = e.ledger.visibleEnd()
	target.Recorded = target.Joined
	e.targets[target.ID] = target
	for key := range e.ledger.replicas {
		if key.target == target.ID {
			e.changeReplica(key.target, key.table, func(r *replica) { r.reset(reason) })
		}
	}
	return target.Joined
}
