package history

import (
	"context"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Suspect is a table as the history had it when the catalog showed more of it.
type Suspect struct{ shape *shape }

// Incomplete returns the mirrored tables that lack a column, a unique key or a cascade which the catalog has now.
func (h *History) Incomplete(ctx context.Context, conn Conn) (suspects []Suspect, err error) {
	var names []schema.Name
	for _, table := range h.Tables() {
		if !table.Guessed {
			names = append(names, table.Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	catalog, err := h.Read(ctx, conn, names)
	if fault.Of(err) != nil {
		return nil, nil //nolint:nilerr // the user has lost a grant, which only a copy needs
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		known := h.shapes[h.key(name)]
		found := catalog.shapes[h.key(name)]
		if found != nil && (known.lacksPartOf(found) || len(h.acting(known)) < len(h.acting(found))) {
			suspects = append(suspects, Suspect{known})
		}
	}
	return suspects, nil
}

func (s *shape) lacksPartOf(other *shape) bool {
	keys := s.uniqueKeys()
	return slices.ContainsFunc(other.Columns, func(c column) bool { return s.named(c.Name) == nil }) ||
		slices.ContainsFunc(other.uniqueKeys(), func(key string) bool { return !slices.Contains(keys, key) })
}

// uniqueKeys returns a text for each unique index, made of the names of its columns.
func (s *shape) uniqueKeys() (keys []string) {
	for _, x := range s.Indexes {
		var names []string
		for _, p := range x.Parts {
			if c := s.column(p.Column); c != nil {
				names = append(names, strings.ToLower(c.Name))
			}
		}
		if x.Unique {
			keys = append(keys, strings.Join(names, "\x00"))
		}
	}
	return keys
}

// Complete reads from the catalog, and marks stale, those suspects that no statement has changed since.
func (h *History) Complete(ctx context.Context, conn Conn, suspects []Suspect, reason string) error {
	step := h.newStep(conn)
	for _, suspect := range suspects {
		if h.shapes[h.key(suspect.shape.Name)] == suspect.shape {
			step.guess(suspect.shape.Name, reason)
		}
	}
	return step.finish(ctx)
}
