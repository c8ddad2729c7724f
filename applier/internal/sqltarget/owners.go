package sqltarget

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// These stand in the log column of rows that are no entries. The state of such a row is a [deed].
const (
	// guestLog has the tables of owners whose home is another namespace.
	guestLog = "guest"
	// releasedLog has the tables that were given up.
	releasedLog = "released"
	// oustedLog has the owners whose tables were taken over.
	oustedLog = "ousted"
)

// deed says whose a table is, or was.
type deed struct {
	Pipeline string `json:"pipeline"`
	Log      string `json:"log"`
	Target   string `json:"target"`
	Home     string `json:"home"`
	// Entry is the last one of a table that was given up. Columns are what it had
	// then, if rowrelay made it without the [Mark].
	Entry   *entry             `json:"entry,omitempty"`
	Columns []typemap.Existing `json:"columns,omitempty"`
}

func (s *session) deed() deed {
	return deed{Pipeline: s.owner.Pipeline, Log: s.owner.Log, Target: s.owner.Target, Home: s.traits.Namespace}
}

func (s *session) sameOwner(a, b deed) bool {
	return a.Log == b.Log && a.Target == b.Target && s.foldNamespace(a.Home) == s.foldNamespace(b.Home)
}

// claim is another owner's row for a table.
type claim struct {
	deed
	// The row lies in namespace, where condition finds it.
	namespace, condition string
	guest, shared        bool
	// live says that the owner hasn't given the table up. hidden says that it is
	// only taken not to have, since the session may not read its home.
	live, hidden bool
}

// bars reports whether the claim keeps out an owner who would, or wouldn't, share the table.
func (c *claim) bars(shared bool) bool { return c.live && (!c.shared || !shared) }

func (s *session) deleteClaim(c claim) string {
	return "DELETE FROM " + s.entriesIn(c.namespace) + " WHERE " + c.condition
}

// placeOf returns what stands for a table's name in a unique index. That index
// settles a race of two owners for one table.
func (s *session) placeOf(name schema.Name) string {
	folded := s.foldName(name)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", folded.Namespace, folded.Local))
	return fmt.Sprintf("%x", sum[:16])
}

// releasedPlace differs from placeOf, or earlier releases would take the table for owned.
func (s *session) releasedPlace(name schema.Name) string { return releasedLog + " " + s.placeOf(name) }

// claimsOn returns other owners' rows for a table. It looks in the table's namespace,
// in the session's home, in any further namespaces, and in the homes of guests.
func (s *session) claimsOn(name schema.Name, further ...string) (claims []claim, err error) {
	namespaces := append([]string{s.traits.Namespace, name.Namespace}, further...)
	causes := map[string]Cause{}
	for i := 0; i < len(namespaces); i++ {
		folded := s.foldNamespace(namespaces[i])
		if _, seen := causes[folded]; seen {
			continue
		}
		found, err := s.claimsIn(namespaces[i], name)
		causes[folded] = s.cause(err)
		if err != nil && causes[folded] == Outage {
			return nil, err
		}
		for _, c := range found {
			claims, namespaces = append(claims, c), append(namespaces, c.Home)
		}
	}
	// A guest row is only as good as the entry behind it, which an earlier release may have deleted.
	for i, c := range claims {
		if c.guest {
			backs := func(other claim) bool { return !other.guest && other.live && s.sameOwner(other.deed, c.deed) }
			claims[i].hidden = causes[s.foldNamespace(c.Home)] == Denied
			claims[i].live = claims[i].hidden || slices.ContainsFunc(claims, backs)
		}
	}
	return claims, nil
}

func (s *session) claimsIn(namespace string, name schema.Name) (claims []claim, err error) {
	if err := s.checkReadable(namespace); err != nil {
		return nil, err
	}
	rows, err := s.query(fmt.Sprintf("SELECT log, target, table_id, sole, state FROM %s WHERE place IN (%s, %s)",
		s.entriesIn(namespace), s.conn.Literal(s.placeOf(name)), s.conn.Literal(s.releasedPlace(name))))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		log, target, state := row[0], row[1], []byte(row[4])
		c := claim{namespace: namespace, condition: s.ownedBy(log, target) + " AND table_id = " + row[2], shared: row[3] == ""}
		// A state that can't be read leaves a claim with no entry, which nobody inherits.
		if log == guestLog || log == releasedLog {
			c.guest = log == guestLog
			_ = json.Unmarshal(state, &c.deed)
		} else {
			c.deed = deed{Log: log, Target: target, Home: namespace}
			_ = json.Unmarshal(state, &c.Entry)
		}
		if log != releasedLog && s.sameOwner(c.deed, s.deed()) {
			continue
		}
		if log != releasedLog && !c.guest {
			if err := s.findOwner(&c); err != nil {
				return nil, err
			}
		}
		claims = append(claims, c)
	}
	return claims, nil
}

// findOwner completes the claim of an entry. One whose checkpoint was deleted is given up.
func (s *session) findOwner(c *claim) error {
	rows, err := s.tryQuery("SELECT pipeline FROM " + s.checkpointsIn(c.Home) + " WHERE " + s.ownedBy(c.Log, c.Target))
	switch cause := s.cause(err); {
	case cause == Denied:
		c.live, c.hidden = true, true
	case cause == Outage && err != nil:
		return err
	case len(rows) > 0:
		c.live, c.Pipeline = true, rows[0][0]
	}
	return nil
}

// allClaimsOn is claimsOn for a table that exists, whose owner may have no row where it should.
func (s *session) allClaimsOn(name schema.Name, found *Found) ([]claim, error) {
	survey, err := s.surveyLedgers()
	if err != nil {
		return nil, err
	}
	claims, err := s.claimsOn(name, slices.Concat(survey.homes[s.placeOf(name)], survey.homes[s.releasedPlace(name)])...)
	if err != nil || len(claims) > 0 || !found.Marked {
		return claims, err
	}
	if s.committing == nil {
		return nil, unsureOf(name, survey.denied)
	}
	// Its maker may not have committed the entry yet, and may be newer than the survey.
	s.ledgers.survey = nil
	return s.intendedClaims(name)
}

// intendedClaims returns the claims of owners whose pending DDL gives them a table.
func (s *session) intendedClaims(name schema.Name) (claims []claim, err error) {
	survey, err := s.surveyLedgers()
	if err != nil {
		return nil, err
	}
	for _, home := range survey.namespaces {
		rows, err := s.tryQuery("SELECT log, target, pipeline, intent FROM " + s.checkpointsIn(home) + " WHERE intent <> ''")
		if err != nil && s.cause(err) == Outage {
			return nil, err
		}
		for _, row := range rows {
			var meant intent
			_ = json.Unmarshal([]byte(row[3]), &meant) // its owner reports one that is damaged
			owner := deed{Log: row[0], Target: row[1], Pipeline: row[2], Home: home}
			gets := slices.ContainsFunc(meant.Entries, func(e entry) bool { return s.foldName(e.Name) == s.foldName(name) })
			if gets && !s.sameOwner(owner, s.deed()) {
				claims = append(claims, claim{deed: owner, live: true})
			}
		}
		if err := s.letGo(); err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// isEarlierRun reports whether an owner has the pipeline's name, and another log.
func (s *session) isEarlierRun(owner deed) bool {
	return owner.Pipeline == s.owner.Pipeline && owner.Log != s.owner.Log
}

// refuseClaimed returns the fault of a table that another owner has, unless both share it.
func (s *session) refuseClaimed(name schema.Name, claims []claim, shared bool) (err error) {
	for _, c := range claims {
		if !c.bars(shared) {
			continue
		}
		if s.isEarlierRun(c.deed) {
			err = leftBehind(name, c.deed)
			continue
		}
		cure := "give this target another namespace or table name, or remove that one"
		if s.shares() {
			cure = "to share a table, create it yourself and set existing to keep for all who write it; otherwise " + cure
		}
		if c.guest && c.hidden {
			cure += "; if its data folder is gone, run: " + s.deleteGuests(c)
		} else if c.Log != s.owner.Log {
			cure += "; if its data folder is gone, run: DELETE FROM " + s.checkpointsIn(c.Home) + " WHERE " + s.ownedBy(c.Log, c.Target)
		}
		return fault.Setup(fmt.Errorf("table %s belongs to target %s of pipeline %s", name, c.Target, c.Pipeline), cure)
	}
	return err
}

func (s *session) deleteGuests(c claim) string {
	return "DELETE FROM " + s.entriesIn(c.namespace) + " WHERE " + s.ownedBy(guestLog, s.as(c.deed).guestKey())
}

func leftBehind(name schema.Name, owner deed) error {
	whose := "target " + owner.Target
	if owner.Pipeline != "" {
		whose += " of pipeline " + owner.Pipeline
	}
	return fault.Setup(fmt.Errorf("table %s in the target was %w: it was filled by %s", name, applier.ErrLeftBehind, whose), "")
}

func (s *session) checkUnclaimed(name schema.Name, shared bool) error {
	claims, err := s.claimsOn(name)
	if err != nil {
		return err
	}
	return s.refuseClaimed(name, claims, shared)
}

// lostRace returns the refusal for a table that another owner claimed at the same time, if any.
func (s *session) lostRace() error {
	if err := s.rollback(); err != nil {
		return err
	}
	clear(s.ledgers.readable)
	for _, t := range s.all() {
		if err := s.checkUnclaimed(t.Name, t.Shared); err != nil {
			return blame(t.ID, err)
		}
	}
	return nil
}

// deleteClaims deletes rows that no longer hold, with the staging of their owners.
func (s *session) deleteClaims(claims []claim) error {
	for _, c := range claims {
		if c.Entry != nil && c.Entry.Staged && !c.live {
			if err := s.execApart(s.as(c.deed).dropSpares(c.Entry.ID)...); err != nil {
				return s.explainUnread(err, c.Home)
			}
		}
	}
	for _, c := range claims {
		statements := []string{s.deleteClaim(c)}
		if c.live && !c.guest {
			statements = append(statements, s.as(c.deed).unsettle())
		}
		if err := s.exec(statements...); err != nil {
			return s.explainUnread(err, c.namespace)
		}
	}
	return nil
}

// freeName takes a name at which there is no table from those who had one there.
func (s *session) freeName(name schema.Name) error {
	if err := s.ensureNamespace(name); err != nil {
		return err
	}
	if err := s.tryVisit(name); err != nil {
		return err
	}
	claims, err := s.claimsOn(name)
	if err != nil || len(claims) == 0 {
		return err
	}
	// An owner stores its rows only once it has made the table, so that is looked for after them.
	found, err := s.describe(name)
	if err != nil {
		return err
	}
	if found != nil || slices.ContainsFunc(claims, func(c claim) bool { return c.hidden }) {
		return s.refuseClaimed(name, claims, false)
	}
	return s.deleteClaims(claims)
}
