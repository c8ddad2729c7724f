package mysql

import (
	"encoding/json"
	"slices"
	"time"

	"rowrelay/replicator/mysql/internal/position"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

const metadataVersion = 1

// metadata is what a log stores of its source, beside the position.
type metadata struct {
	Version  int    `json:"version"`
	Identity string `json:"identity"`
	Database string `json:"database"`
	// Unread are the selected tables whose changes were passed over, since the user may not read them.
	Unread []schema.Name `json:"unread,omitempty"`
	// Gaps are the keys of the servers whose binlog was seen to lack changes.
	Gaps []uint64 `json:"gaps,omitempty"`
	// Replica is the server's state at the last start. Earlier releases stored none.
	Replica *server.ReplicaState `json:"replica,omitempty"`
}

func parseMetadata(data []byte) (m metadata, err error) {
	if json.Unmarshal(data, &m) != nil || m.Version != metadataVersion || m.Identity == "" {
		return m, position.ErrFormat
	}
	return m, nil
}

// remember stores the metadata if it has changed.
func (f *follower) remember() error {
	info := f.server.Info()
	next := metadata{Version: metadataVersion, Identity: info.Identity, Database: info.Database, Unread: f.unread, Replica: f.gaps.replica}
	if f.gaps.pending {
		next.Gaps = []uint64{keyOf(info)}
	}
	encoded, err := json.Marshal(next)
	if err != nil || slices.Equal(encoded, f.initial.Metadata) {
		return err
	}
	f.initial.Metadata = encoded
	return f.registry.Remember(encoded)
}

// rememberUnread stores the names of the unread tables. It comes before the commit that passes their changes.
func (f *follower) rememberUnread() error {
	unread := f.history.Unread()
	if slices.Equal(unread, f.unread) {
		return nil
	}
	f.unread = unread
	f.last.review = time.Time{} // so that the user hears of it at once
	return f.remember()
}
