package connector

import (
	"encoding/json"
	"errors"
	"slices"

	"rowrelay/config"
	"rowrelay/replicator"
)

// Offset is what rowrelay reads and writes of Debezium's offsets.
type Offset struct {
	File     string `json:"file,omitempty"`
	Position uint64 `json:"pos,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`

	LSN       uint64 `json:"lsn,omitempty"`
	Processed uint64 `json:"lsn_proc,omitempty"`
	Committed uint64 `json:"lsn_commit,omitempty"`

	// Snapshot is true, or the kind of snapshot, from its start until after its end.
	Snapshot  json.RawMessage `json:"snapshot,omitempty"`
	Completed bool            `json:"snapshot_completed,omitempty"`
	LastRow   bool            `json:"last_snapshot_record,omitempty"`
}

// Partition names the source that an offset is for, by its topics' prefix.
type Partition struct {
	Server string `json:"server"`
}

// OffsetAt returns the offset from which Debezium would go on at a place.
func OffsetAt(place replicator.Place) Offset {
	return Offset{File: place.File, Position: place.Offset, GTIDs: place.GTIDs, LSN: place.LSN, Processed: place.LSN, Committed: place.LSN}
}

// firstBinlogPosition follows a binlog file's magic number.
const firstBinlogPosition = 4

// StartAt makes a connector start at an offset, or with nil as if it had never run.
func StartAt(settings *config.Connector, o *Offset) error {
	settings.Offset = replicator.Place{}
	settings.MidSnapshot = false
	settings.Reset = o == nil
	if o == nil {
		return nil
	}
	hasLSN := o.LSN != 0 || o.Committed != 0
	hasFile := o.File != "" && o.Position >= firstBinlogPosition
	if !hasLSN && !hasFile {
		return errors.New(`an offset needs "file" and "pos" for MySQL, or "lsn" for PostgreSQL`)
	}
	// Transactions overlap, so only a commit is a safe place. Without one, the lowest LSN makes the slot's own position count.
	settings.Offset = replicator.Place{File: o.File, Offset: o.Position, GTIDs: o.GTIDs, LSN: o.Committed}
	if o.File == "" {
		settings.Offset.LSN = max(o.Committed, 1)
	}
	isFromSnapshot := slices.Contains([]string{"true", `"true"`, `"INITIAL"`}, string(o.Snapshot))
	settings.MidSnapshot = isFromSnapshot && !o.Completed && !o.LastRow
	return nil
}
