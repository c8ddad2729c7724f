package sqltarget

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	first, err := s.readStanding()
	if err != nil || len(first.Missing) == 0 {
		return first.Standing, err
	}
	// MySQL's catalog is outside the snapshot, so a table that a session has meanwhile renamed or altered seems lost, but not twice alike.
	again, err := s.readStanding()
	standing := applier.Standing{Checkpoint: again.Checkpoint, Staged: again.Staged}
	for _, id := range again.Missing {
		if meant, lost := first.lost[id]; lost && meant == again.lost[id] {
			standing.Missing = append(standing.Missing, id)
		} else {
			standing.Staged = append(standing.Staged, id)
		}
	}
	return standing, err
}

// reading is a standing, with the incarnations that the entries of its missing tables have.
type reading struct {
	applier.Standing
	lost map[schema.TableID]incarnation
}

// readStanding reads one snapshot.
func (s *session) readStanding() (reading, error) {
	if err := s.write(raw(s.traits.Snapshot...)); err != nil {
		return reading{}, err
	}
	standing, err := s.queryStanding()
	if err != nil && s.conn.Classify(err) != Missing {
		return reading{}, fmt.Errorf("read the target's bookkeeping: %w", err)
	}
	return standing, s.write(raw("ROLLBACK"))
}

func (s *session) queryStanding() (reading, error) {
	rows, err := s.conn.Query(s.ctx, "SELECT epoch, seq, intent FROM "+s.checkpoints()+" WHERE "+s.mine())
	if err != nil || len(rows) == 0 {
		return reading{}, err
	}
	standing := reading{lost: map[schema.TableID]incarnation{}}
	standing.Checkpoint = &schema.Position{Epoch: number(rows[0][0]), Seq: number(rows[0][1])}
	var meant intent
	if rows[0][2] != "" && json.Unmarshal([]byte(rows[0][2]), &meant) != nil {
		return reading{}, s.damaged()
	}
	entries, err := s.briefEntries()
	if err != nil {
		return reading{}, err
	}
	present, err := s.incarnations(entries)
	if err != nil {
		return reading{}, err
	}
	if err := s.completeEntries(entries, present); err != nil {
		return reading{}, err
	}
	losses, err := s.losses(entries, present)
	if err != nil {
		return reading{}, err
	}
	for _, e := range entries {
		moving := slices.ContainsFunc(meant.Entries, func(other entry) bool { return other.ID == e.ID })
		switch lost := losses[e.ID] != ""; {
		case lost && !moving:
			standing.Missing, standing.lost[e.ID] = append(standing.Missing, e.ID), e.Incarnation
		case lost || e.unsettled():
			standing.Staged = append(standing.Staged, e.ID)
		}
	}
	return standing, nil
}

// briefEntries reads the entries of the owner's tables that the source still has, in the order of their ids.
// Since definitions are large, the entry of a settled table has only its id, name and incarnation.
func (s *session) briefEntries() ([]*entry, error) {
	const notable = `state LIKE '%"copy":%' OR state LIKE '%"parked":%' OR state LIKE '%"dropped":%'`
	rows, err := s.conn.Query(s.ctx, "SELECT table_id, namespace, name, CASE WHEN "+notable+" THEN state END, substr(state, 1, 200) FROM "+
		s.entries()+" WHERE "+s.mine()+" ORDER BY table_id")
	if err != nil {
		return nil, err
	}
	entries := make([]*entry, len(rows))
	for i, row := range rows {
		entries[i] = &entry{ID: schema.TableID(number(row[0])), Name: schema.Name{Namespace: row[1], Local: row[2]}}
		head, has := strings.CutPrefix(row[4], `{"incarnation":`)
		if has && json.NewDecoder(strings.NewReader(head)).Decode(&entries[i].Incarnation) != nil {
			return nil, s.damaged()
		}
		if row[3] != "" && json.Unmarshal([]byte(row[3]), entries[i]) != nil {
			return nil, s.damaged()
		}
	}
	return slices.DeleteFunc(entries, func(e *entry) bool { return e.Dropped }), nil
}

// completeEntries reads the whole of those brief entries that are in doubt.
func (s *session) completeEntries(entries []*entry, present map[schema.TableID]incarnation) error {
	doubted := map[string]*entry{}
	for _, e := range entries {
		if e.doubts(present) {
			doubted[fmt.Sprint(e.ID)] = e
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	ids := list(slices.Sorted(maps.Keys(doubted)))
	rows, err := s.conn.Query(s.ctx, "SELECT table_id, state FROM "+s.entries()+" WHERE "+s.mine()+" AND table_id IN ("+ids+")")
	for _, row := range rows {
		e := doubted[row[0]]
		if json.Unmarshal([]byte(row[1]), e) != nil || e.Definition == nil {
			return s.damaged()
		}
	}
	return err
}
