package cluster

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/raft"

	"rowrelay/schema/binread"
	"rowrelay/wal"
)

// A fence is an epoch above a count of the leaderships in it.
const fenceEpochShift = 31

// stamp is this package's share of the replicated state. The Store keeps it
// atomically with each change, which makes any view of the Store a snapshot.
type stamp struct {
	// index and term are those of the last entry applied.
	index, term uint64
	// fence is the current Term's, fenceTerm the Raft term in which that began,
	// and steps the number that it has applied.
	fence, fenceTerm, steps uint64
	membership              membership
	// membershipJSON saves encoding the membership with every entry.
	membershipJSON []byte
}

// membership is replaced whole, never changed in place.
type membership struct {
	Configuration raft.Configuration
	// Index is Raft's index of the entry that held the Configuration.
	Index uint64
	// Removed has the names that may not join by themselves.
	Removed []string
}

const stampNumbers = 5

func (s *stamp) numbers() [stampNumbers]*uint64 {
	return [...]*uint64{&s.index, &s.term, &s.fence, &s.fenceTerm, &s.steps}
}

func (s *stamp) setMembership(r membership) {
	// Strings and numbers always encode.
	s.membershipJSON, _ = json.Marshal(r)
	s.membership = r
}

func (s *stamp) encode() []byte {
	to := append(make([]byte, 0, 1+8*stampNumbers+len(s.membershipJSON)), format)
	for _, n := range s.numbers() {
		to = binary.BigEndian.AppendUint64(to, *n)
	}
	return append(to, s.membershipJSON...)
}

func decodeStamp(encoded []byte) (stamp, error) {
	var s stamp
	if len(encoded) == 0 {
		s.setMembership(membership{})
		return s, nil
	}
	r := binread.New(encoded)
	version := r.Byte()
	for _, n := range s.numbers() {
		*n = r.Uint64BE()
	}
	if r.Failed() || version != format {
		return stamp{}, fmt.Errorf("read the cluster's state: %w", wal.ErrFormat)
	}
	s.membershipJSON = r.Rest()
	return s, json.Unmarshal(s.membershipJSON, &s.membership)
}
