package cluster

import (
	"context"
	"slices"
	"sync"
)

// format is the version of the data folder, of Raft's entries and snapshots,
// and of the calls between peers.
const format = 1

// readableFormats are those that this release reads, in rising order. Format 2
// differs from 1 only in what the caller keeps in the Store, so this package
// stores and sends format 1 in both.
var readableFormats = []int{format, 2}

// CommonFormat returns the highest format that every member reads. It asks
// them now, for a second at most, since one that was seen before may since have
// been started with another release. A member that doesn't answer counts as
// reading only format 1.
func (n *Node) CommonFormat(ctx context.Context) int {
	members := n.members()
	if len(members) == 0 {
		return format
	}
	formats := make([][]int, len(members))
	var probes sync.WaitGroup
	for i, m := range members {
		probes.Go(func() { formats[i] = n.formatsOf(ctx, m) })
	}
	probes.Wait()
	for _, candidate := range slices.Backward(readableFormats) {
		lacks := func(theirs []int) bool { return !slices.Contains(theirs, candidate) }
		if !slices.ContainsFunc(formats, lacks) {
			return candidate
		}
	}
	return format
}

// formatsOf returns nil unless the member itself answers.
func (n *Node) formatsOf(ctx context.Context, m member) []int {
	if m.id == n.self.get().ID {
		return readableFormats
	}
	seen := n.survey.probe(ctx, m.name, m.address)
	if seen.err != nil || seen.ID != m.id {
		return nil
	}
	return seen.Formats
}
