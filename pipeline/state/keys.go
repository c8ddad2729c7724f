package state

import (
	"crypto/sha256"
	"fmt"

	"rowrelay/schema"
)

// Keys is a log's identity, which is also the log's name and the prefix of its pipeline's keys.
// This file lists all of those, and its strings are part of the data folder's format.
type Keys string

// Log returns the name of the pipeline's log.
func (k Keys) Log() string { return string(k) }

// All returns the prefix of all keys.
func (k Keys) All() string { return string(k) + "/" }

// The keys of which [State] keeps a copy. Each value is the JSON of the type with the same name.

func (k Keys) source() string          { return k.All() + "source" }
func (k Keys) epochs() string          { return k.All() + "epochs" }
func (k Keys) definitions() string     { return k.All() + "definition/" }
func (k Keys) targets() string         { return k.All() + "target/" }
func (k Keys) target(id string) string { return k.targets() + id }
func (k Keys) targetTables() string    { return k.All() + "copy/" }
func (k Keys) deadLetters() string     { return k.All() + "letter/" }

func (k Keys) definition(v version) string {
	return fmt.Sprintf("%s%d/%d", k.definitions(), v.table, v.number)
}

func (k Keys) targetTable(key tableKey) string {
	return fmt.Sprintf("%s%s/%d", k.targetTables(), key.target, key.table)
}

func (k Keys) deadLetter(key DeadLetterKey) string {
	return fmt.Sprintf("%s%s/%d%s", k.deadLetters(), key.Target, key.Seq, partSuffix(key))
}

// partSuffix tells apart the dead letters of one cascade.
func partSuffix(key DeadLetterKey) string {
	if key.Part == 0 {
		return ""
	}
	return fmt.Sprintf(".%020d", key.Part)
}

// retiredName marks a name that a table has had, and under which consumers may still hold rows.
func (k Keys) retiredName(name schema.Name) string {
	return fmt.Sprintf("%sretired/%x", k.All(), sha256.Sum256([]byte(name.Namespace+"\x00"+name.Local)))
}

// The keys of the pipeline's other parts.

// SourcePosition is where capture resumes, in the source's own encoding.
func (k Keys) SourcePosition() string { return k.All() + "position" }

// SourceMetadata is what the source has asked to have remembered.
func (k Keys) SourceMetadata() string { return k.All() + "memo" }

// Exclusions is the source's record of what it keeps out.
func (k Keys) Exclusions() string { return k.All() + "exclusions" }

// Changes counts the row changes that the log has had.
func (k Keys) Changes() string { return k.All() + "changes" }

// Cascades is the prefix of the index of foreign keys.
func (k Keys) Cascades() string { return k.All() + "cascade/" }

// UsedTopics is the prefix of the names of the topics that a connector has written to.
func (k Keys) UsedTopics() string { return k.All() + "topic/" }

// TargetTopics is the prefix of what a target knows of its topics.
func (k Keys) TargetTopics(target string) string { return k.All() + "kept-topic/" + target + "/" }

// DeadLetterRecord is the change of a dead letter.
func (k Keys) DeadLetterRecord(key DeadLetterKey) string {
	return fmt.Sprintf("%sletter-body/%s/%020d%s", k.All(), key.Target, key.Seq, partSuffix(key))
}

// Cursors is the prefix of each Cursor.
func (k Keys) Cursors() string { return k.All() + "bookmark/" }

// Cursor is how far a table's copy has come.
func (k Keys) Cursor(table schema.TableID) string { return fmt.Sprint(k.Cursors(), table) }

// Rereads is the prefix of each Reread.
func (k Keys) Rereads() string { return k.All() + "reread/" }

// Reread is a row that a copy has to read again.
func (k Keys) Reread(table schema.TableID, key string) string {
	return fmt.Sprintf("%s%d/%x", k.Rereads(), table, sha256.Sum256([]byte(key)))
}

// Prepared names both the log of a prepared transaction's changes and the key that lists that log.
func (k Keys) Prepared(id string) string {
	return fmt.Sprintf("%s%x", k.allPrepared(), sha256.Sum256([]byte(id)))
}

func (k Keys) allPrepared() string { return k.All() + "held/" }
