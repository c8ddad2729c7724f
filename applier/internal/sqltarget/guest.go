package sqltarget

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// An owner's entries lie in its home, which is its default namespace. For a table in another
// namespace it also has a guest row in that namespace's bookkeeping. So all who want a table
// meet in one unique index, which the grants for that table's namespace let them use.

// ledgers is what a session knows of the bookkeeping in other namespaces. Their names are folded.
type ledgers struct {
	// readable has those that the session has found it can read, and hosts those that it can write.
	readable, hosts map[string]bool
	// posted has the namespace in which a table's guest row may lie.
	posted map[schema.TableID]string
	// survey is made when it is first needed.
	survey *survey
}

// survey is what all the bookkeeping in sight says of tables outside its own namespace.
// Those have no guest rows if an earlier release wrote their entries.
type survey struct {
	namespaces []string
	// homes has, by place, the namespaces with a row for it.
	homes map[string][]string
	// denied is why one of them can't be read, if any can't.
	denied error
}

func (s *session) foldNamespace(namespace string) string { return s.traits.Types.FoldName(namespace) }

func (s *session) isHome(namespace string) bool {
	return s.foldNamespace(namespace) == s.foldNamespace(s.traits.Namespace)
}

func entriesName(namespace string) schema.Name {
	return schema.Name{Namespace: namespace, Local: prefix + "tables"}
}

func (s *session) entriesIn(namespace string) string { return s.traits.Quote(entriesName(namespace)) }

func (s *session) checkpointsIn(namespace string) string {
	return s.traits.Quote(schema.Name{Namespace: namespace, Local: prefix + "checkpoints"})
}

// tentatively runs statements whose refusal must leave the transaction as it was.
func (s *session) tentatively(work func() error) error {
	if s.committing != nil { // where a failed statement undoes only itself
		return work()
	}
	if err := s.exec("SAVEPOINT tentative"); err != nil {
		return err
	}
	refusal := work()
	end := []string{"RELEASE SAVEPOINT tentative"}
	if s.cause(refusal) != Outage {
		end = slices.Insert(end, 0, "ROLLBACK TO SAVEPOINT tentative")
	} else if refusal != nil {
		return refusal
	}
	if err := s.exec(end...); err != nil {
		return err
	}
	return refusal
}

// execApart runs DDL that no entry describes, and that can be repeated.
func (s *session) execApart(statements ...string) error {
	if s.committing != nil {
		if err := s.commit(); err != nil {
			return err
		}
	}
	return s.tentatively(func() error { return s.exec(statements...) })
}

// tryQuery is for bookkeeping that may be missing, or another user's.
func (s *session) tryQuery(sql string) (rows [][]string, err error) {
	err = s.tentatively(func() error {
		rows, err = s.query(sql)
		return err
	})
	return rows, err
}

// letGo goes between the reads of a survey. Where DDL commits, a transaction has one snapshot, in which newer bookkeeping
// can't be read, and it holds up DDL on all that it has read. So it ends, which [session.hoist] has made safe.
func (s *session) letGo() error {
	switch {
	case s.committing == nil:
		return s.sync()
	case s.feed == nil: // the session only looks
		return s.rollback()
	}
	return s.commit()
}

// checkReadable fails if a namespace has no entries that the session may read.
func (s *session) checkReadable(namespace string) error {
	if s.ledgers.readable[s.foldNamespace(namespace)] {
		return nil
	}
	_, err := s.tryQuery("SELECT 1 FROM " + s.entriesIn(namespace) + " WHERE 1 = 0")
	s.ledgers.readable[s.foldNamespace(namespace)] = err == nil
	return err
}

// checkWritable fails if the session can't have guest rows in a namespace.
func (s *session) checkWritable(namespace string) error {
	if s.isHome(namespace) || s.isHost(namespace) {
		return nil
	}
	entries := s.entriesIn(namespace)
	err := s.tentatively(func() error {
		return s.exec("INSERT INTO "+entries+" SELECT * FROM "+entries+" WHERE 1 = 0", "DELETE FROM "+entries+" WHERE 1 = 0")
	})
	s.ledgers.hosts[s.foldNamespace(namespace)] = err == nil
	return err
}

func (s *session) isHost(namespace string) bool { return s.ledgers.hosts[s.foldNamespace(namespace)] }

// visit makes a table's namespace ready for guest rows.
func (s *session) visit(name schema.Name) error {
	err, right := s.checkWritable(name.Namespace), ToWrite
	if s.cause(err) == Missing {
		err, right = s.execApart(s.createLedgerSQL(entriesName(name.Namespace), s.entryColumns())), ToCreate
		if err == nil {
			err, right = s.checkWritable(name.Namespace), ToWrite
		}
	}
	if cause := s.cause(err); cause == Duplicate || cause == Taken {
		return fmt.Errorf("another pipeline is creating %s: %s", entriesName(name.Namespace), reply(err))
	}
	return unsureOf(name, s.explainDDL(err, "use", entriesName(name.Namespace), right))
}

// tryVisit is for a table that is the owner's already, or that it is about to make. Those who
// would take such a table find its entry in their survey, or are refused for not seeing it.
func (s *session) tryVisit(name schema.Name) error {
	if err := s.visit(name); fault.Of(err) == nil {
		return err
	}
	return nil
}

// unsureOf says which table a fault in the bookkeeping keeps the session from taking.
func unsureOf(name schema.Name, err error) error {
	if fault.Of(err) == nil {
		return err
	}
	return fmt.Errorf("rowrelay can't tell whether another pipeline has table %s: %w", name, err)
}

// guestKey stands for the owner in its guest rows, which no session may take for its entries.
func (s *session) guestKey() string { return s.digest(s.foldNamespace(s.traits.Namespace)) }

// repost returns the statements that bring a table's guest row into line with its entry.
func (s *session) repost(id schema.TableID) (deletes, inserts []string) {
	mine := s.ownedBy(guestLog, s.guestKey())
	if namespace, posted := s.ledgers.posted[id]; posted && s.isHost(namespace) {
		deletes = append(deletes, fmt.Sprintf("DELETE FROM %s WHERE %s AND table_id = %d", s.entriesIn(namespace), mine, id))
	}
	delete(s.ledgers.posted, id)
	t := s.tables[id]
	if t == nil || !s.isHost(t.Name.Namespace) {
		return deletes, nil
	}
	namespace := t.Name.Namespace
	s.ledgers.posted[id] = namespace
	// An earlier release, leading in between, may have left rows for where tables were.
	deletes = append(deletes,
		fmt.Sprintf("DELETE FROM %s WHERE %s AND table_id = %d", s.entriesIn(namespace), mine, id),
		fmt.Sprintf("DELETE FROM %s WHERE %s AND place = %s", s.entriesIn(namespace), mine, s.conn.Literal(s.placeOf(t.Name))))
	row := ledgerRow{log: guestLog, target: s.guestKey(), id: id, name: t.Name, place: s.placeOf(t.Name), shared: t.Shared}
	return deletes, []string{s.insertRow(namespace, row, encode(s.deed()))}
}

// guestTables returns the tables outside the home, by folded namespace.
func (s *session) guestTables() map[string][]*table {
	tables := map[string][]*table{}
	for _, t := range s.all() {
		if namespace := s.foldNamespace(t.Name.Namespace); !s.isHome(namespace) {
			tables[namespace] = append(tables[namespace], t)
		}
	}
	return tables
}

// unposted returns the tables that should have a guest row and lack it.
func (s *session) unposted() (lacking []*table, err error) {
	tables := s.guestTables()
	for _, namespace := range slices.Sorted(maps.Keys(tables)) {
		if err := s.tryVisit(tables[namespace][0].Name); err != nil {
			return nil, err
		}
		if !s.isHost(namespace) {
			continue
		}
		rows, err := s.query("SELECT table_id, place, sole FROM " + s.entriesIn(namespace) + " WHERE " + s.ownedBy(guestLog, s.guestKey()))
		if err != nil {
			return nil, err
		}
		posted := map[ledgerRow]bool{}
		for _, row := range rows {
			posted[ledgerRow{id: schema.TableID(number(row[0])), place: row[1], shared: row[2] == ""}] = true
		}
		for _, t := range tables[namespace] {
			if !posted[ledgerRow{id: t.ID, place: s.placeOf(t.Name), shared: t.Shared}] {
				lacking = append(lacking, t)
			}
		}
	}
	return lacking, nil
}

func (s *session) surveyLedgers() (*survey, error) {
	if s.ledgers.survey != nil {
		return s.ledgers.survey, nil
	}
	if err := s.letGo(); err != nil {
		return nil, err
	}
	namespaces, err := s.conn.Namespaces(s.ctx, entriesName("").Local)
	if err != nil {
		return nil, err
	}
	if err := s.letGo(); err != nil {
		return nil, err
	}
	found := &survey{homes: map[string][]string{}}
	for _, namespace := range namespaces {
		rows, err := s.tryQuery("SELECT place FROM " + s.entriesIn(namespace) + " WHERE namespace <> " + s.conn.Literal(namespace))
		switch cause := s.cause(err); {
		case err == nil:
			found.namespaces = append(found.namespaces, namespace)
		case cause == Outage:
			return nil, err
		case cause == Denied:
			found.denied = s.explainUnread(err, namespace)
		}
		for _, row := range rows {
			found.homes[row[0]] = append(found.homes[row[0]], namespace)
		}
		if err := s.letGo(); err != nil {
			return nil, err
		}
	}
	s.ledgers.survey = found
	return found, nil
}

// explainUnread gives the grants for another owner's bookkeeping.
func (s *session) explainUnread(err error, namespace string) error {
	if s.cause(err) != Denied {
		return s.explainDDL(err, "use", entriesName(namespace), ToWrite)
	}
	grants := []string{s.conn.Grant(err, ToCreate, entriesName(namespace)), s.conn.Grant(err, ToWrite, schema.Name{Namespace: namespace})}
	failure := fmt.Errorf("the target refuses to use the bookkeeping in %s: %s", namespace, reply(err))
	return fault.Setup(failure, "run: "+strings.Join(slices.Compact(grants), "; "))
}
