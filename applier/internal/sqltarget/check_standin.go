package sqltarget

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// maxRefused is how many of a table's rows the server may refuse before it is asked no more. Each takes many round trips to find.
const maxRefused = 100

// standIn is a [StandIn] with the rows' way into it.
type standIn struct {
	*StandIn
	// local is its name, as the server's messages may have it.
	local  string
	layout *Layout
	exists bool
	// keepsRows says that rows may collide though their keys differ at the source. Otherwise it is made anew for each batch.
	keepsRows bool
	// ownColumns are the quoted names of those that get their defaults.
	ownColumns []string
	// placed is [Rules.Placed], unless the server refuses that.
	placed string
	// refused has a finding for each row that the server has refused.
	refused []*findings.Finding
}

// planStandIn leaves the trial without one if the table's types would have to be altered, which a rollback can't rehearse.
func (t *trial) planStandIn() error {
	l := t.layout
	t.uniques = t.uniquesToWatch()
	types, err := t.typeStatements(t.source)
	if err != nil {
		return err
	}
	var create []string
	for _, statement := range types {
		if statement.CommitFirst || !strings.HasPrefix(statement.SQL, "CREATE ") {
			return nil
		}
		create = append(create, statement.SQL)
	}
	if err := t.rollback(); err != nil {
		return err
	}
	name := t.ledgerName("rehearsal_" + strings.ToLower(rand.Text()[:8]))
	planned, err := t.conn.StandIn(t.ctx, l, t.found, t.rules, name)
	if err != nil && t.conn.Classify(err) == Outage {
		return err
	}
	if planned == nil {
		t.doWithoutStandIn()
		return nil
	}
	planned.Create = slices.Concat(create, planned.Create)
	s := &standIn{StandIn: planned, local: name.Local, layout: l.As(name), placed: t.rules.Placed}
	s.layout.SQL = planned.SQL
	if t.found != nil {
		isKept := func(column string) bool { return !slices.Contains(planned.Omitted, column) }
		if slices.ContainsFunc(t.found.unfilled(l, t.rules), isKept) { // so that every row would be refused
			return nil
		}
		bound := t.found.bind(l)
		for _, p := range l.where(func(p int) bool { return bound[p] == nil }) {
			planned.Create = append(planned.Create, "ALTER TABLE "+planned.SQL+" ADD COLUMN "+l.Columns[p].SQL+" "+l.Columns[p].Type)
		}
		s.keepsRows = planned.HasFurtherUniques || slices.ContainsFunc(t.found.Unique, t.mayCollide)
		for _, column := range t.found.OwnColumns(l) {
			if isKept(column) {
				s.ownColumns = append(s.ownColumns, t.traits.Types.Quote(column))
			}
		}
	}
	t.standIn = s
	return nil
}

// mayCollide reports whether a unique index may refuse rows that the source's key tells apart.
func (t *trial) mayCollide(columns []string) bool {
	l := t.layout
	isFitted := func(p int) bool {
		return l.Columns[p].Existing.Type != "" && l.Source.Columns[p].Type.Kind != schema.Int
	}
	return !l.isKey(columns) || l.hasLooseKey() || slices.ContainsFunc(l.Source.Key, isFitted)
}

func (t *trial) doWithoutStandIn() {
	t.standIn = nil
	if t.rules.Checks != "" {
		t.unjudged = append(t.unjudged, t.layout.Name.String())
	}
}

func (t *trial) askServer(rows []schema.Row) error {
	if len(rows) == 0 {
		return nil
	}
	if err := t.makeStandIn(); err != nil {
		return err
	}
	s := t.standIn
	if s == nil {
		return t.findCollisions(rows)
	}
	if len(s.refused) >= maxRefused {
		return nil
	}
	if err := t.insert(rows); err != nil {
		return err
	}
	if len(s.refused) >= maxRefused {
		for _, finding := range s.refused {
			finding.Partial = true
		}
	} else if s.keepsRows {
		return nil
	}
	return t.dropStandIn()
}

func (t *trial) makeStandIn() error {
	s := t.standIn
	if s == nil || s.exists || len(s.refused) >= maxRefused {
		return nil
	}
	s.exists = true
	err := t.exec(slices.Concat(s.Create, t.traits.CheckNow)...)
	if err == nil && t.checkPlaced() != nil { // so that the condition itself is at fault
		s.placed = ""
	}
	if t.cause(err) == Outage {
		return err
	}
	// A right or a type that is missing has its own finding.
	if t.found != nil && t.cause(err) == Rejected {
		t.warnings = append(t.warnings, fmt.Sprintf("the target couldn't try the rows of table %s against its constraints (%s); "+
			"watch `rowrelay status` after the start", t.layout.Name, reply(err)))
	}
	err = t.dropStandIn()
	t.doWithoutStandIn()
	return err
}

func (t *trial) dropStandIn() error {
	s := t.standIn
	if s == nil || !s.exists {
		return nil
	}
	s.exists = false
	if err := t.rollback(); err != nil {
		return err
	}
	err := t.write(raw(s.Drop...))
	if t.conn.Classify(err) == Outage {
		return err
	}
	return nil // it was never made
}

func (t *trial) attempt(work *Write) (refusal, err error) {
	return t.attemptTo(func() error {
		if err := t.write([]*Write{work}); err != nil {
			return err
		}
		return t.checkPlaced()
	})
}

// attemptTo undoes work that the server refuses, and returns the refusal.
func (t *trial) attemptTo(work func() error) (refusal, err error) {
	if err := t.write(raw("SAVEPOINT attempt")); err != nil {
		return nil, err
	}
	refusal = work()
	end := []string{"RELEASE SAVEPOINT attempt"}
	if refusal != nil {
		if t.causeOf(refusal) == Outage {
			return nil, refusal
		}
		end = slices.Insert(end, 0, "ROLLBACK TO SAVEPOINT attempt")
	}
	return refusal, t.write(raw(end...))
}

var errNoPartition = ValueError{errors.New("no partition takes it")}

func (t *trial) checkPlaced() error {
	s := t.standIn
	if s.placed == "" {
		return nil
	}
	rows, err := t.conn.Query(t.ctx, "SELECT 1 FROM "+s.SQL+" WHERE NOT ("+s.placed+") LIMIT 1")
	if len(rows) > 0 {
		return errNoPartition
	}
	return err
}

func (t *trial) causeOf(refusal error) Cause {
	if _, is := errors.AsType[ValueError](refusal); is {
		return Rejected
	}
	return t.conn.Classify(refusal)
}

// insert finds the rows that are refused by halving.
func (t *trial) insert(rows []schema.Row) error {
	s := t.standIn
	if len(s.refused) >= maxRefused {
		return nil
	}
	refusal, err := t.attempt(&Write{Kind: Insert, Layout: s.layout, Set: s.layout.writable(), After: rows})
	switch {
	case err != nil || refusal == nil:
		return err
	case s.layout.Own && t.isTooWide(refusal): // which a pack cures
		return nil
	case len(rows) == 1:
		passes, err := t.passesAsUpdate(rows[0])
		if passes || err != nil {
			return err
		}
		return t.noteRefusal(rows[0], refusal)
	}
	if err := t.insert(rows[:len(rows)/2]); err != nil {
		return err
	}
	return t.insert(rows[len(rows)/2:])
}

// passesAsUpdate tries a row that the table has already, and whose own columns so keep their values rather than get their defaults.
func (t *trial) passesAsUpdate(row schema.Row) (bool, error) {
	s, l := t.standIn, t.layout
	if len(s.ownColumns) == 0 || len(l.Source.Key) == 0 {
		return false, nil
	}
	values, has := l.literals(l.writable(), row)
	key, hasKey := l.literals(l.Source.Key, row)
	if !has || !hasKey {
		return false, nil
	}
	from := " FROM " + t.presentTable() + " WHERE (" + list(l.Names(l.Source.Key)) + ") = (" + list(key) + ")"
	var present [][]string
	refusal, err := t.attemptTo(func() (err error) {
		present, err = t.conn.Query(t.ctx, "SELECT 1"+from)
		return err
	})
	if err != nil || refusal != nil || len(present) == 0 {
		return false, err
	}
	own := s.ownColumns
	if t.isMySQL() { // where INSERT ... SELECT may lock the row
		own = make([]string, len(own))
		for i := range own {
			own[i] = fmt.Sprint("@rowrelay_own_", i)
		}
		if err := t.write(raw("SELECT " + list(s.ownColumns) + from + " LIMIT 1 INTO " + list(own))); err != nil {
			return false, err
		}
		from = ""
	}
	columns := slices.Concat(l.Names(l.writable()), s.ownColumns)
	refusal, err = t.attempt(&Write{SQL: "INSERT INTO " + s.SQL + " (" + list(columns) + ") SELECT " + list(append(values, own...)) + from})
	return refusal == nil, err
}

// presentTable names the target's table, which in SQLite its stand-in hides.
func (t *trial) presentTable() string {
	if t.traits.Types.Engine == typemap.SQLite {
		return "main." + t.layout.SQL
	}
	return t.layout.SQL
}

// literals returns some of a row's values as SQL, unless the target refuses one.
func (l *Layout) literals(positions []int, row schema.Row) (all []string, has bool) {
	values := row.Values(nil)
	for _, p := range positions {
		literal, err := l.literal(p, values[p])
		if err != nil {
			return nil, false
		}
		all = append(all, literal)
	}
	return all, true
}

func (t *trial) noteRefusal(row schema.Row, refusal error) error {
	s := t.standIn
	said := strings.ReplaceAll(reply(refusal), s.local, t.layout.Name.Local)
	position, kind, cure := findings.WholeRow, "duplicate", collisionCure
	isDuplicate := t.causeOf(refusal) == Duplicate
	if !isDuplicate {
		var err error
		position, err = t.culprit(row, said)
		if err != nil {
			return err
		}
		kind, cure = "server", "change the target so that it takes the rows, or change them at the source"
	}
	s.refused = append(s.refused, t.tally.Add(t.problem(position, kind), row, func() findings.Finding {
		finding := findings.Finding{Cause: "the target refuses the row (" + said + ")", Cure: cure}
		switch {
		case t.found == nil || position != findings.WholeRow:
			return finding
		case isDuplicate:
			return t.unlessTriggered(finding, slices.Concat(t.found.Unique...)...)
		}
		return t.unlessTriggered(finding, t.checkedColumns()...)
	}))
	return nil
}

const collisionCure = "give the target's columns a type and a collation that tell the values apart, " +
	"drop that unique index, or change the rows at the source"

func (t *trial) checkedColumns() (names []string) {
	for _, column := range t.found.Columns {
		if mentions(t.rules.Checks, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// culprit returns the position of a value that its column refuses by itself, or else [findings.WholeRow].
func (t *trial) culprit(row schema.Row, said string) (int, error) {
	l := t.layout
	if t.traits.Types.Engine != typemap.Postgres { // which alone leaves the column out of its message
		return slices.IndexFunc(l.Columns, func(c Column) bool {
			return strings.Contains(said, "column '"+c.Name+"'") || strings.Contains(said, "."+c.SQL+" at row")
		}), nil
	}
	values := row.Values(nil)
	for _, p := range l.writable() {
		literal, err := l.literal(p, values[p])
		if err != nil {
			return 0, err
		}
		refusal, err := t.attempt(&Write{SQL: "SELECT " + literal + " IS NULL"})
		if err != nil || refusal != nil {
			return p, err
		}
	}
	return findings.WholeRow, nil
}
