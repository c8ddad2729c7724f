package connector

import (
	"bytes"
	"encoding/binary"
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

// StartAt makes a connector start at an offset, or with nil as if it had never run.
func StartAt(settings *config.Connector, o *Offset) error {
	if settings.Offset, settings.MidSnapshot, settings.Reset = (replicator.Place{}), false, o == nil; o == nil {
		return nil
	}
	if o.LSN+o.Committed == 0 && (o.File == "" || o.Position < 4) {
		return errors.New(`an offset needs "file" and "pos" for MySQL, or "lsn" for PostgreSQL`)
	}
	// Transactions overlap, so only a commit is a safe place. Without one the slot's own is.
	settings.Offset = replicator.Place{File: o.File, Offset: o.Position, GTIDs: o.GTIDs, LSN: o.Committed}
	if o.File == "" {
		settings.Offset.LSN = max(o.Committed, 1)
	}
	switch string(o.Snapshot) {
	case "true", `"true"`, `"INITIAL"`:
		settings.MidSnapshot = !o.Completed && !o.LastRow
	}
	return nil
}

var errOffsetsFile = errors.New("it is damaged, or no file of Debezium's offsets")

// offsetInFile finds a prefix's offset in Debezium Server's file, which is a HashMap of byte arrays
// as Java serializes it. Each array is JSON, after its length, and keys and values take turns.
func offsetInFile(content []byte, prefix string) (*Offset, error) {
	if len(content) == 0 {
		return nil, nil
	}
	// The map ends with an "x", after its last value, a null, or its size of 0.
	endsWith := func(last string) bool { return bytes.HasSuffix(content, []byte(last+"x")) }
	if !bytes.HasPrefix(content, []byte{0xac, 0xed, 0, 5}) || !slices.ContainsFunc([]string{"}", "p", "\x00\x00\x00\x00"}, endsWith) {
		return nil, errOffsetsFile
	}
	ours := false
	for at := 4; at < len(content); at++ {
		size := int(binary.BigEndian.Uint32(content[at-4:]))
		if content[at] != '[' && content[at] != '{' || size > len(content)-at || !json.Valid(content[at:at+size]) {
			continue
		}
		text := content[at : at+size]
		if at += size; ours && text[0] == '{' && !bytes.HasPrefix(text, []byte(`{"schema"`)) {
			var offset Offset
			return &offset, json.Unmarshal(text, &offset)
		}
		server, _ := json.Marshal(Partition{prefix}) // it can't fail
		ours = bytes.Contains(text, server)
	}
	return nil, nil
}
