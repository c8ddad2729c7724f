package exclusion

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Check refuses each new exclusion that keeps nothing out of the source's present tables, and notes each older one for [Store.WarnIdle].
// Partitions has those that are mirrored as part of another table, with that table's name.
func (s *Store) Check(present []*Table, partitions map[schema.Name]schema.Name) error {
	var refusals []error
	for _, exclusion := range s.Exclusions() {
		idle := s.whyIdle(exclusion, present, partitions)
		accepted := slices.Contains(s.accepted, exclusion)
		switch {
		case idle == nil && !accepted:
			s.accepted = append(s.accepted, exclusion)
		case idle != nil && !accepted:
			refusals = append(refusals, idle)
		case idle != nil:
			s.idle[exclusion] = idle.Error()
		}
	}
	return errors.Join(refusals...)
}

// WarnIdle warns of the accepted exclusions that keep nothing out. It is for once all renames so far
// are known, since a user who takes out an exclusion that is yet to follow one would leak.
func (s *Store) WarnIdle() {
	for exclusion, text := range s.idle {
		s.log.Warn(fmt.Sprint("exclusion ", exclusion), text)
	}
}

// ClearIdle takes back the warning of each exclusion that has reached one of the present tables since.
func (s *Store) ClearIdle(tables []*Table) {
	for exclusion := range s.idle {
		if s.whyIdle(exclusion, tables, nil) == nil {
			delete(s.idle, exclusion)
			s.log.Warn(fmt.Sprint("exclusion ", exclusion), "")
		}
	}
}

// whyIdle returns the refusal of an exclusion that keeps nothing out of the present tables, or nil if it does.
func (r Rules) whyIdle(exclusion replicator.Exclusion, present []*Table, partitions map[schema.Name]schema.Name) error {
	refusal := func(why, cure string) error {
		return fault.Setup(&replicator.IdleExclusion{Exclusion: exclusion, Why: why}, cure)
	}
	pattern := exclusion.Pattern
	noun := "table"
	var names []schema.Name
	var matched bool
	for _, t := range present {
		if exclusion.OfColumn {
			noun = "column"
			for _, c := range t.live() {
				names = append(names, schema.Name{Namespace: t.Name.Namespace, Local: t.Name.Local + "." + c.Name})
				matched = matched || r.MatchesColumn(pattern, t.Name, c.Name) ||
					c.Origin != nil && r.MatchesColumn(pattern, c.Origin.Table, c.Origin.Column)
			}
			continue
		}
		names = append(names, t.Name)
		matches := r.MatchesTable(pattern, t.Name, "")
		root, isPartition := partitions[t.Name]
		if isPartition && matches && !r.SparesTable(t.Name) {
			return refusal(fmt.Sprintf("matches the partition %s, whose rows are mirrored with %s", t.Name, root),
				fmt.Sprintf("take it out, or list the partitions that you want under tables in place of %s", root))
		}
		matched = matched || matches || t.Origin != nil && r.MatchesTable(pattern, *t.Origin, "")
	}
	if matched {
		return nil
	}
	return refusal("matches no "+noun+replicator.Nearest(pattern, names), "correct it, or take it out")
}

// Tell warns of what is kept out of the tables although no pattern names it, and takes back the warnings of all others.
func (s *Store) Tell(tables []*Table) {
	notices := map[string]string{}
	for _, t := range tables {
		s.addNotices(notices, t)
	}
	s.notices.Replace(s.log, notices)
}

func (r Rules) addNotices(notices map[string]string, t *Table) {
	add := func(name fmt.Stringer, format string, args ...any) {
		notices["followed "+name.String()] = fmt.Sprintf(format, args...)
	}
	if t.Origin != nil {
		if !r.ExcludesTable(t.Name) {
			add(t.Name, "%s is left out, since it seems to come from the excluded table %s; to mirror it, add %q to the excluded tables",
				t.Name, t.Origin, sparing(t.Name.String()))
		}
		return
	}
	for _, c := range t.live() {
		if c.Origin != nil && !r.Excludes(t.Name, c.Name) {
			name := Origin{t.Name, c.Name}
			add(name, "%s is left out, since it seems to come from the excluded %s; %s", name, c.Origin, spareCure(t.Name, c.Name))
		}
	}
	needed := r.Named(t, t.Lacks)
	if needed == nil {
		return
	}
	if r.Excludes(t.Name, needed.Name) {
		add(t.Name, "%s is left out for as long as it needs its excluded column %s", t.Name, needed.Name)
		return
	}
	add(Origin{t.Name, needed.Name}, "%s is left out, since it needs its column %s, which seems to come from the excluded %s; %s",
		t.Name, needed.Name, needed.Origin, spareCure(t.Name, needed.Name))
}

// KeyCure says what to do about an excluded column that is in a table's key.
func (r Rules) KeyCure(table schema.Name, column string) string {
	if r.Excludes(table, column) {
		return "stop excluding the column, or exclude the whole table"
	}
	return "exclude the whole table, or " + spareCure(table, column)
}

// spareCure says how to have a column mirrored that an exclusion has followed to.
func spareCure(table schema.Name, column string) string {
	// A pattern's column starts after its last dot.
	pattern := sparing(table.String()) + "." + strings.ReplaceAll(sparing(column)[1:], ".", "?")
	return fmt.Sprintf("to mirror it, add %q to the excluded columns", pattern)
}

var globCharacter = regexp.MustCompile(`[*?[\\]`)

// sparing returns the "!" pattern that matches just this name.
func sparing(name string) string { return "!" + globCharacter.ReplaceAllString(name, `\$0`) }
