package check

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// maxRefused is how many of a table's rows the server may refuse before it is asked no more. Each takes many round trips to find.
const maxRefused = 100

// standIn is a [dialect.StandIn] with the rows' way into it.
type standIn struct {
	*dialect.StandIn
	// local is its name, as the server's messages may have it.
	local  string
	layout *layout.Layout
	exists bool
	// keepsRows says that rows may collide though their keys differ at the source. Otherwise it is made anew for each batch.
	keepsRows bool
	// ownColumns are the quoted names of those that get their defaults.
	ownColumns []string
	// hasPartition is [catalog.Rules.HasPartition], unless the server refuses that.
	hasPartition string
	// refused has a finding for each row that the server has refused.
	refused []*findings.Finding
}

// planStandIn leaves the trial without one if the table's types would have to be altered, which a rollback can't rehearse.
func (t *trial) planStandIn() error {
	t.uniques = t.uniquesToWatch()
	types, err := t.editor.TypeStatements(t.source)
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
	if err := t.store.Rollback(); err != nil {
		return err
	}
	name := t.store.Names().InHome(layout.Prefix + "rehearsal_" + strings.ToLower(rand.Text()[:8]))
	original := dialect.Original{
		Layout: t.layout, Found: t.found, Rules: t.rules,
		IsMirrored: func(table schema.Name) bool { return t.store.Tables().Holder(table) != nil },
	}
	planned, err := t.conn.StandIn(t.tx.Context(), original, name)
	if err != nil && t.conn.Classify(err) == dialect.Outage {
		return err
	}
	if planned == nil {
		t.doWithoutStandIn()
		return nil
	}
	planned.Create = slices.Concat(create, planned.Create)
	s := &standIn{StandIn: planned, local: name.Local, layout: t.layout.As(name), hasPartition: t.rules.HasPartition}
	s.layout.SQL = planned.SQL
	if t.found == nil || t.fitToExisting(s) {
		t.standIn = s
	}
	return nil
}

// fitToExisting completes the stand-in of a table that exists. It reports false if that would refuse every row.
func (t *trial) fitToExisting(s *standIn) bool {
	l := t.layout
	isKept := func(column string) bool { return !slices.Contains(s.Omitted, column) }
	if slices.ContainsFunc(unfilled(l, t.found, t.rules), isKept) {
		return false
	}
	for p, existing := range l.Bind(t.found) {
		if existing == nil {
			s.Create = append(s.Create, "ALTER TABLE "+s.SQL+" ADD COLUMN "+l.Columns[p].SQL+" "+l.Columns[p].Type)
		}
	}
	s.keepsRows = s.HasFurtherUniques || slices.ContainsFunc(t.found.Unique, t.mayCollide)
	for _, column := range l.ExtraColumns(t.found) {
		if isKept(column.Name) {
			s.ownColumns = append(s.ownColumns, t.tx.Traits().Types.Quote(column.Name))
		}
	}
	return true
}

// mayCollide reports whether a unique index may refuse rows that the source's key tells apart.
func (t *trial) mayCollide(columns []string) bool {
	l := t.layout
	isFitted := func(p int) bool {
		return l.Columns[p].Existing.Type != "" && l.Source.Columns[p].Type.Kind != schema.Int
	}
	return !l.IsKey(columns) || l.HasLooseKey() || slices.ContainsFunc(l.Source.Key, isFitted)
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
	err := t.tx.Exec(slices.Concat(s.Create, t.tx.Traits().CheckNow)...)
	if err == nil && t.checkPartition() != nil { // so that the condition itself is at fault
		s.hasPartition = ""
	}
	if !t.tx.IsRefusal(err) {
		return err
	}
	// A right or a type that is missing has its own finding.
	if t.found != nil && t.tx.Cause(err) == dialect.Rejected {
		t.warn("the target couldn't try the rows of table %s against its constraints (%s); "+
			"watch `rowrelay status` after the start", t.layout.Name, failure.OneLine(err))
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
	if err := t.store.Rollback(); err != nil {
		return err
	}
	err := t.tx.Send(s.Drop...)
	if t.conn.Classify(err) == dialect.Outage {
		return err
	}
	return nil // it was never made
}

// attempt is [trial.attemptTo] for a write to the stand-in.
func (t *trial) attempt(w *rowbatch.Write) (refusal, err error) {
	return t.attemptTo(func() error {
		if err := t.tx.Write(w); err != nil {
			return err
		}
		return t.checkPartition()
	})
}

// attemptTo undoes work that the server refuses, and returns the refusal.
func (t *trial) attemptTo(work func() error) (refusal, err error) {
	const release = "RELEASE SAVEPOINT attempt"
	if err := t.tx.Send("SAVEPOINT attempt"); err != nil {
		return nil, err
	}
	refusal = work()
	if refusal == nil {
		return nil, t.tx.Send(release)
	}
	if t.causeOf(refusal) == dialect.Outage {
		return nil, refusal
	}
	return refusal, t.tx.Send("ROLLBACK TO SAVEPOINT attempt", release)
}

var errNoPartition = layout.RefuseValue(errors.New("no partition takes it"))

func (t *trial) checkPartition() error {
	s := t.standIn
	if s.hasPartition == "" {
		return nil
	}
	rows, err := t.tx.Read("SELECT 1 FROM " + s.SQL + " WHERE NOT (" + s.hasPartition + ") LIMIT 1")
	if len(rows) > 0 {
		return errNoPartition
	}
	return err
}

func (t *trial) causeOf(refusal error) dialect.Cause {
	if layout.IsValueError(refusal) {
		return dialect.Rejected
	}
	return t.conn.Classify(refusal)
}

// insert finds the rows that are refused by halving.
func (t *trial) insert(rows []schema.Row) error {
	s := t.standIn
	if len(s.refused) >= maxRefused {
		return nil
	}
	refusal, err := t.attempt(&rowbatch.Write{Kind: rowbatch.Insert, Layout: s.layout, Set: s.layout.Writable(), After: rows})
	switch {
	case err != nil || refusal == nil:
		return err
	case s.layout.Own && t.tx.IsTooWide(refusal): // which a pack cures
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
	values, has := t.literals(l.Writable(), row)
	key, hasKey := t.literals(l.Source.Key, row)
	if !has || !hasKey {
		return false, nil
	}
	from := " FROM " + cmp.Or(s.OriginalSQL, l.SQL) + " WHERE " + t.columnList(l.Source.Key) + " = (" + sqltext.List(key) + ")"
	var present [][]string
	refusal, err := t.attemptTo(func() (err error) {
		present, err = t.tx.Read("SELECT 1" + from)
		return err
	})
	if err != nil || refusal != nil || len(present) == 0 {
		return false, err
	}
	prepare, own := t.conn.ReadUnlocked(s.ownColumns, from)
	if err := t.tx.Send(prepare...); err != nil {
		return false, err
	}
	columns := sqltext.List(slices.Concat(l.Names(l.Writable()), s.ownColumns))
	insert := "INSERT INTO " + s.SQL + " (" + columns + ") SELECT " + sqltext.List(append(values, own))
	refusal, err = t.attempt(&rowbatch.Write{SQL: insert})
	return refusal == nil, err
}

func (t *trial) noteRefusal(row schema.Row, refusal error) (err error) {
	s := t.standIn
	said := strings.ReplaceAll(failure.OneLine(refusal), s.local, t.layout.Name.Local)
	problem := t.problem(findings.WholeRow, "duplicate")
	finding := findings.Finding{Cause: "the target refuses the row (" + said + ")", Cure: collisionCure}
	isDuplicate := t.causeOf(refusal) == dialect.Duplicate
	if !isDuplicate {
		problem.Kind = "server"
		finding.Cure = "change the target so that it takes the rows, or change them at the source"
		problem.Position, err = t.culprit(row, said)
		if err != nil {
			return err
		}
	}
	s.refused = append(s.refused, t.tally.Add(problem, row, func() findings.Finding {
		switch {
		case t.found == nil || problem.Position != findings.WholeRow:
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
		if t.rules.IsChecked(column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// culprit returns the position of a value that its column refuses by itself, or else [findings.WholeRow].
func (t *trial) culprit(row schema.Row, said string) (int, error) {
	l := t.layout
	if position, known := t.conn.RefusedColumn(l, said); known {
		return position, nil
	}
	values := row.Values(nil)
	for _, p := range l.Writable() {
		literal, err := l.Literal(p, values[p])
		if err != nil {
			return 0, layout.RefuseRows(l.Source.Name.String(), err)
		}
		refusal, err := t.attempt(&rowbatch.Write{SQL: "SELECT " + literal + " IS NULL"})
		if err != nil || refusal != nil {
			return p, err
		}
	}
	return findings.WholeRow, nil
}
