package sqltarget

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"rowrelay/applier"
	"rowrelay/schema"
)

// unsettled reports whether readers don't yet find the latest copy, whole, under the table's name.
func (e *entry) unsettled() bool { return !e.Dropped && !e.Gone && (e.Copy != settled || e.Parked) }

// reportStaged tells the feed of the unsettled tables, if they have changed. All entries must be committed.
func (s *session) reportStaged() {
	staged := []schema.TableID{}
	for id, t := range s.tables {
		if t.unsettled() {
			staged = append(staged, id)
		}
	}
	slices.Sort(staged)
	if s.staged == nil || !slices.Equal(staged, s.staged) {
		s.staged = staged
		s.feed.Staged(slices.Clone(staged))
	}
}

func (t *target) Standing(ctx context.Context, owner applier.Owner) (applier.Standing, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return applier.Standing{}, err
	}
	defer conn.Close()
	s := newSession(ctx, t, conn, owner)
	standing, err := s.readStanding()
	if err != nil || len(standing.Missing) == 0 {
		return standing, err
	}
	// MySQL's catalog is outside the snapshot, so a table that was renamed meanwhile seems gone, once.
	again, err := s.readStanding()
	again.Missing = slices.DeleteFunc(again.Missing, func(id schema.TableID) bool { return !slices.Contains(standing.Missing, id) })
	return again, err
}

// readStanding reads one snapshot.
func (s *session) readStanding() (applier.Standing, error) {
	if err := s.write(raw(s.traits.Snapshot...)); err != nil {
		return applier.Standing{}, err
	}
	standing, err := s.queryStanding()
	if err != nil && s.conn.Classify(err) != Missing {
		return applier.Standing{}, fmt.Errorf("read the target's bookkeeping: %w", err)
	}
	return standing, s.write(raw("ROLLBACK"))
}

func (s *session) queryStanding() (applier.Standing, error) {
	rows, err := s.conn.Query(s.ctx, "SELECT epoch, seq, intent FROM "+s.checkpoints()+" WHERE "+s.mine())
	if err != nil || len(rows) == 0 {
		return applier.Standing{}, err
	}
	standing := applier.Standing{Checkpoint: &schema.Position{Epoch: number(rows[0][0]), Seq: number(rows[0][1])}}
	var meant intent
	if rows[0][2] != "" && json.Unmarshal([]byte(rows[0][2]), &meant) != nil {
		return applier.Standing{}, s.damaged()
	}
	entries, err := s.briefEntries()
	if err != nil {
		return applier.Standing{}, err
	}
	gone, err := s.absent(entries)
	if err != nil {
		return applier.Standing{}, err
	}
	for _, e := range entries {
		moving := slices.ContainsFunc(meant.Entries, func(other entry) bool { return other.ID == e.ID })
		switch {
		case gone[e.ID] && !moving:
			standing.Missing = append(standing.Missing, e.ID)
		case gone[e.ID] || e.unsettled():
			standing.Staged = append(standing.Staged, e.ID)
		}
	}
	return standing, nil
}

// briefEntries reads the owner's entries, in the order of their ids. Since definitions are
// large, the entry of a table that is settled and not dropped has only its id and name.
func (s *session) briefEntries() ([]*entry, error) {
	const notable = `state LIKE '%"copy":%' OR state LIKE '%"parked":%' OR state LIKE '%"dropped":%'`
	rows, err := s.conn.Query(s.ctx, "SELECT table_id, namespace, name, CASE WHEN "+notable+" THEN state END FROM "+s.entries()+
		" WHERE "+s.mine()+" ORDER BY table_id")
	if err != nil {
		return nil, err
	}
	entries := make([]*entry, len(rows))
	for i, row := range rows {
		entries[i] = &entry{ID: schema.TableID(number(row[0])), Name: schema.Name{Namespace: row[1], Local: row[2]}}
		if row[3] != "" && json.Unmarshal([]byte(row[3]), entries[i]) != nil {
			return nil, s.damaged()
		}
	}
	return entries, nil
}

// absent returns the tables that the source still has, and the target's catalog doesn't.
func (s *session) absent(entries []*entry) (map[schema.TableID]bool, error) {
	namespaces := map[string]bool{}
	for _, e := range entries {
		namespaces[e.Name.Namespace] = true
	}
	if len(namespaces) == 0 {
		return nil, nil
	}
	rows, err := s.conn.Query(s.ctx, s.conn.TablesQuery(slices.Sorted(maps.Keys(namespaces))))
	if err != nil {
		return nil, err
	}
	exists := make(map[schema.Name]bool, len(rows))
	for _, row := range rows {
		exists[s.foldName(schema.Name{Namespace: row[0], Local: row[1]})] = true
	}
	gone := map[schema.TableID]bool{}
	for _, e := range entries {
		if !e.Dropped && !exists[s.foldName(e.Name)] {
			gone[e.ID] = true
		}
	}
	return gone, nil
}
