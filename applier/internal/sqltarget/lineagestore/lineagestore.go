// Package lineagestore keeps an owner's [lineage.Feed]s in the bookkeeping, where other pipelines find them.
// A table's feed lies in the table's own namespace, which whoever mirrors the table is likeliest to see.
package lineagestore

import (
	"maps"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// feedsPerRow keeps a statement well under MySQL's smallest max_allowed_packet.
const feedsPerRow = 200

// Store reads and writes one owner's feeds.
type Store struct {
	tx    *txn.Tx
	books *bookkeeping.Store
	names *naming.Names
}

// New returns the store of the bookkeeping's owner.
func New(tx *txn.Tx, books *bookkeeping.Store) *Store { return &Store{tx, books, books.Names()} }

// row has some of an owner's feeds.
type row struct{ namespace, id, state string }

func (s *Store) mine() string { return s.names.OwnedBy(lineage.Log, s.names.Digest()) }

// rows returns the owner's, from all the bookkeeping that the user may read.
func (s *Store) rows(query func(sql string) ([][]string, error)) (all []row, err error) {
	if err := s.tx.Sync(); err != nil {
		return nil, err
	}
	namespaces, err := s.tx.Namespaces(naming.EntriesTable)
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		rows, err := query("SELECT table_id, state FROM " + s.names.EntriesIn(namespace) + " WHERE " + s.mine())
		if s.tx.UnlessRefusal(err) != nil {
			return nil, err
		}
		for _, values := range rows {
			all = append(all, row{namespace: namespace, id: values[0], state: values[1]})
		}
	}
	return all, nil
}

// Read returns the owner's feeds, in the order of [lineage.Compare]. It ends the transaction, which must have written nothing.
func (s *Store) Read() (feeds []lineage.Feed, err error) {
	rows, err := s.rows(s.books.ReadForeign)
	for _, r := range rows {
		feeds = append(feeds, lineage.Decode("", r.state)...)
	}
	slices.SortFunc(feeds, func(a, b lineage.Feed) int { return lineage.Compare(a.Link, b.Link) })
	return feeds, err
}

// Post replaces the owner's feeds, and commits.
func (s *Store) Post(feeds []lineage.Feed) error {
	if err := s.books.Create(); err != nil {
		return err
	}
	if _, err := s.books.CheckFence(); err != nil {
		return err
	}
	byNamespace, err := s.distribute(feeds)
	if err != nil {
		return err
	}
	if err := s.replace(byNamespace); err != nil {
		return err
	}
	return s.tx.CommitPlain()
}

// Delete deletes the owner's feeds, and leaves the commit to its caller.
func (s *Store) Delete() error { return s.replace(nil) }

// distribute groups feeds by the namespace whose bookkeeping gets them.
func (s *Store) distribute(feeds []lineage.Feed) (map[string][]lineage.Feed, error) {
	byNamespace := map[string][]lineage.Feed{}
	storedIn := map[string]string{}
	for _, feed := range feeds {
		namespace := feed.To.Name.Namespace
		if storedIn[namespace] == "" {
			chosen, err := s.prepare(namespace)
			if err != nil {
				return nil, err
			}
			storedIn[namespace] = chosen
		}
		byNamespace[storedIn[namespace]] = append(byNamespace[storedIn[namespace]], feed)
	}
	return byNamespace, nil
}

// prepare returns a namespace if it has, or could be given, bookkeeping that the user can write. Otherwise it returns the home.
func (s *Store) prepare(namespace string) (string, error) {
	home := s.names.Home
	if s.names.IsHome(namespace) {
		return home, nil
	}
	err := s.books.CheckWritable(namespace)
	if err == nil {
		return namespace, nil
	}
	if s.tx.Cause(err) != dialect.Missing {
		return home, s.tx.UnlessRefusal(err)
	}
	if err := s.tx.CommitPlain(); err != nil {
		return "", err
	}
	err = s.books.CreateEntriesIn(namespace)
	if fault.Of(err) != nil {
		return home, nil //nolint:nilerr // the home stands in for bookkeeping that is refused
	}
	return namespace, err
}

func (s *Store) replace(byNamespace map[string][]lineage.Feed) error {
	old, err := s.rows(s.tx.TryQuery)
	if err != nil {
		return err
	}
	statements := map[string][]string{}
	// By whole keys, which take no gap lock that another owner's insert would wait for.
	for _, r := range old {
		sql := "DELETE FROM " + s.names.EntriesIn(r.namespace) + " WHERE " + s.mine() + " AND table_id = " + r.id
		statements[r.namespace] = append(statements[r.namespace], sql)
	}
	for namespace, feeds := range byNamespace {
		next := bookkeeping.Row{
			Log: lineage.Log, Target: s.names.Digest(), Name: schema.Name{Namespace: namespace}, NameKey: lineage.Log, Shared: true,
		}
		for some := range slices.Chunk(feeds, feedsPerRow) {
			statements[namespace] = append(statements[namespace], s.books.Insert(namespace, next, lineage.Encode(some)))
			next.ID++
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(statements)) {
		if err := s.tx.Exec(statements[namespace]...); err != nil {
			return s.tx.Explain(err, "write", naming.EntriesOf(namespace), dialect.ToWrite)
		}
		if err := s.publish(namespace); err != nil {
			return err
		}
	}
	return nil
}

// publish repeats all owners' feeds in the comment of a table of entries, where the engine and the user's rights allow.
func (s *Store) publish(namespace string) error {
	commenter, can := s.tx.Engine().(dialect.Commenter)
	if !can {
		return nil
	}
	entries := s.names.EntriesIn(namespace)
	return s.tx.UnlessRefusal(s.tx.Tentatively(func() error {
		if err := s.tx.Exec(commenter.LockComment(entries)); err != nil {
			return err
		}
		rows, err := s.tx.Query("SELECT state FROM " + entries + " WHERE log = " + s.names.Literal(lineage.Log))
		if err != nil {
			return err
		}
		return s.tx.Exec(commenter.Comment(entries, strings.Join(slices.Concat(rows...), "\n")))
	}))
}
