package checkpoint

import "rowrelay/schema"

// Progress follows the checkpoint through the records of a feed. Its zero value is ready for use.
type Progress struct {
	// stored is the checkpoint as of the last commit, next as of the next one, and resumed the checkpoint that the feed started from.
	stored, next, resumed Checkpoint
	// epoch is the current batch's epoch.
	epoch          uint64
	midTransaction bool
	undelivered    bool
}

// Stored returns the checkpoint as of the last commit.
func (p *Progress) Stored() Checkpoint { return p.stored }

// Next returns the checkpoint that a commit would store now.
func (p *Progress) Next() Checkpoint { return p.next }

// Resumed returns the checkpoint that the feed started from.
func (p *Progress) Resumed() Checkpoint { return p.resumed }

// Epoch returns the epoch of the current batch.
func (p *Progress) Epoch() uint64 { return p.epoch }

// Load starts from the checkpoint that was read from the target.
func (p *Progress) Load(stored Checkpoint) {
	p.stored = stored
	p.next = stored
}

// Resume returns where the feed starts, which is nil if nothing was ever committed.
func (p *Progress) Resume() *schema.Position {
	p.resumed = p.stored
	p.undelivered = true
	if p.stored.Seq == 0 {
		return nil
	}
	return new(p.stored.Position)
}

// BeginBatch takes a batch's epoch and first record. It reports whether the log has started again before the checkpoint,
// as after a restore. The log's numbers then mean other records than those that the target has noted.
func (p *Progress) BeginBatch(epoch, first uint64) (restarted bool) {
	p.epoch = epoch
	if epoch != p.next.PartialEpoch {
		p.next.Hoisted = 0
	}
	if first > p.next.Seq {
		return false
	}
	p.next = Checkpoint{}
	p.resumed = Checkpoint{}
	return true
}

// WasCommitted reports whether an earlier session committed a record of the first transaction. After one false, all are false.
func (p *Progress) WasCommitted(record *schema.Record) bool {
	r := &p.resumed
	if p.epoch == r.PartialEpoch && record.Seq > r.Seq && record.Seq <= r.Partial && record.Op != schema.Commit {
		return true
	}
	r.Partial = 0
	return false
}

// Take notes that a record other than a Commit has been applied.
func (p *Progress) Take(seq uint64) {
	p.next.Partial = seq
	p.next.PartialEpoch = p.epoch
}

// TakeCommit notes the end of a source transaction.
func (p *Progress) TakeCommit(seq uint64) {
	p.next = Checkpoint{Position: schema.Position{Epoch: p.epoch, Seq: seq}}
	p.midTransaction = false
	p.undelivered = true
}

// Hoist notes that a record's DDL has been made ahead of its transaction.
func (p *Progress) Hoist(seq uint64) {
	p.midTransaction = false
	p.next.Hoisted = seq
	p.next.PartialEpoch = p.epoch
}

// SetIntent sets the DDL that the next commit announces. An empty text takes it back.
func (p *Progress) SetIntent(intent string) { p.next.Intent = intent }

// AtBoundary reports whether no record has been taken since the end of a source transaction.
func (p *Progress) AtBoundary() bool { return p.next.Partial == 0 }

// MarkMidTransaction notes that the open source transaction has written where readers expect whole transactions.
func (p *Progress) MarkMidTransaction() { p.midTransaction = true }

// IsMidTransaction reports whether nothing may be committed before the open source transaction ends.
func (p *Progress) IsMidTransaction() bool { return p.midTransaction }

// IsUndelivered reports whether a Commit has been taken since the feed was last told.
func (p *Progress) IsUndelivered() bool { return p.undelivered }

// Deliver returns the position that the feed is to be told, and whether that is news.
func (p *Progress) Deliver() (position schema.Position, moved bool) {
	moved = p.undelivered
	p.undelivered = false
	return p.next.Position, moved
}

// Commit notes that the next checkpoint is being stored.
func (p *Progress) Commit() { p.stored = p.next }

// Rollback goes back to the stored checkpoint.
func (p *Progress) Rollback() {
	p.midTransaction = false
	p.next = p.stored
}
