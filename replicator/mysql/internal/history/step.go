package history

import (
	"context"
	"maps"
	"math"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

// step gathers what follows from one change of the shapes, and then logs it.
type step struct {
	*History
	conn Conn
	// statement is the text for the definitions.
	statement string
	// stale has the reasons why tables are stale, and spreads those of which the
	// tables that they cascade to are stale too.
	stale   map[key]string
	spreads map[key]bool
	// guesses are to be read from the catalog.
	guesses map[key]schema.Name
	created []key
}

func (h *History) newStep(conn Conn) *step {
	return &step{History: h, conn: conn, stale: map[key]string{}, spreads: map[key]bool{}, guesses: map[key]schema.Name{}}
}

// changedUnseen notes that a table's rows have changed, and set off their foreign keys.
func (s *step) changedUnseen(k key, reason string) {
	s.stale[k] = reason
	s.spreads[k] = true
}

// guess gives up on a table's shape. One that matters is read from the catalog.
func (s *step) guess(name schema.Name, reason string) {
	k := s.key(name)
	if !s.selects(name) && !s.isParent(k) {
		s.remove(k)
		return
	}
	s.guesses[k] = name
	s.changedUnseen(k, reason)
}

// isParent reports whether a table's changes may cascade to a mirrored one.
func (s *step) isParent(k key) bool {
	if len(s.edges[k]) > 0 {
		return true
	}
	for touched := range s.touched {
		if slices.ContainsFunc(s.acting(s.shapes[touched]), func(fk foreignKey) bool { return s.key(fk.Parent) == k }) {
			return true
		}
	}
	return false
}

// finish reads what is lacking from the catalog, and logs the step.
func (s *step) finish(ctx context.Context) error {
	for k := range s.touched {
		s.guessWhatIsLacking(s.shapes[k])
	}
	if len(s.guesses) > 0 {
		catalog, err := s.Read(ctx, s.conn, slices.Collect(maps.Values(s.guesses)))
		if err != nil {
			return err
		}
		s.takeGuesses(catalog)
	}
	if err := s.findSuperseded(ctx); err != nil {
		return err
	}
	return s.publish()
}

// guessWhatIsLacking guesses what a mirrored table needs and the history lacks.
func (s *step) guessWhatIsLacking(table *shape) {
	if table == nil || !s.selects(table.Name) {
		return
	}
	logged := s.published[table.id].definition
	for _, c := range table.Columns {
		if !s.mirrors(table, &c) {
			continue
		}
		if c.Redacted {
			s.guess(table.Name, "its column "+c.Name+" is no longer excluded")
		} else if logged != nil && logged.Position(c.ID) < 0 && c.ID <= s.lastColumnLogged(logged) {
			s.stale[s.key(table.Name)] = "its column " + c.Name + " is no longer excluded"
		}
	}
	s.guessUnknownAncestors(table)
}

// guessUnknownAncestors is for the unmirrored tables whose changes cascade to a table.
func (s *step) guessUnknownAncestors(table *shape) {
	seen := map[key]bool{}
	for queue := []*shape{table}; len(queue) > 0; queue = queue[1:] {
		for _, fk := range s.acting(queue[0]) {
			k := s.key(fk.Parent)
			if seen[k] || s.selects(fk.Parent) {
				continue
			}
			seen[k] = true
			if s.shapes[k] != nil {
				queue = append(queue, s.shapes[k])
			} else if len(s.edges[k]) == 0 {
				s.guesses[k] = fk.Parent
			}
		}
	}
}

// lastColumnLogged tells the columns that are new from those that were excluded.
func (s *step) lastColumnLogged(logged *schema.Table) schema.ColumnID {
	m, err := decodeMetadata(logged)
	if err != nil {
		return math.MaxUint32
	}
	return m.Shape.LastColumn
}

func (s *step) takeGuesses(catalog *Catalog) {
	for k, found := range catalog.shapes {
		old := s.shapes[k]
		if _, asked := s.guesses[k]; !asked && old != nil {
			continue
		}
		var next *shape
		switch {
		case found != nil:
			next = found.succeeding(old)
			next.GuessedAt = catalog.time
			s.observeShape(next)
		case old != nil: // a later statement renames or drops it
			next = old.clone()
			next.GuessedAt = math.MaxInt64
		default:
			continue
		}
		s.put(next)
		if s.databases[k.Namespace].Collation == "" {
			s.databases[k.Namespace] = database{Collation: catalog.databases[k.Namespace], GuessedAt: catalog.time}
		}
		if s.stale[k] == "" {
			s.changedUnseen(k, "its shape was not known")
		}
	}
}

// observeShape carries the exclusions over to a shape from the catalog.
func (s *step) observeShape(next *shape) {
	if s.filter.HasExclusions() {
		s.observe(next.outline())
	}
}

func (s *step) publish() error {
	s.saveExclusions()
	known := maps.Clone(s.published)
	if err := s.History.publish(s.statement); err != nil {
		return err
	}
	for _, k := range s.created {
		if table := s.tables[k].Table; table != nil && table.Definition != nil && s.stale[k] == "" {
			if err := replicator.Empty(s.log, table.Definition); err != nil {
				return err
			}
			known[table.Definition.ID] = published{}
		}
	}
	reasons := map[schema.TableID]string{}
	for k := range s.spreads {
		for _, id := range s.descendants(k) {
			reasons[id] = "changes of " + schema.Name(k).String() + " cascade to it, and " + s.stale[k]
		}
	}
	for k, reason := range s.stale {
		if table := s.shapes[k]; table != nil {
			reasons[table.id] = reason
		}
	}
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		if _, copied := known[id]; copied { // a new table is wanted anyway
			s.log.Stale(id, reasons[id])
		}
	}
	return nil
}
