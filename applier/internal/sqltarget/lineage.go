package sqltarget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/internal/mydb"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// A table's feed lies in the bookkeeping of the table's own namespace, which whoever mirrors the table is likeliest to see.

// feedsPerRow keeps a statement well under MySQL's smallest max_allowed_packet.
const feedsPerRow = 200

// beside runs work on a connection that writes no rows and moves no checkpoint.
func (t *target) beside(ctx context.Context, owner applier.Owner, work func(*session) error) error {
	conn, err := t.dialect.Open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := newSession(ctx, t, conn, owner)
	s.forgetEntries()
	return work(s)
}

func (t *target) Locate(ctx context.Context, owner applier.Owner, tables []*schema.Table) (found applier.Location, err error) {
	err = t.beside(ctx, owner, func(s *session) error {
		dialect := mydb.Lineage
		if s.traits.Types.Engine == typemap.Postgres {
			dialect = pgdb.Lineage
		}
		rows, err := s.query("SELECT " + dialect.ServerSQL + ", " + dialect.WhereSQL)
		if err != nil {
			return fmt.Errorf("ask the target which server it is: %w", err)
		}
		found = applier.Location{
			Server: dialect.Server(rows[0][0]), Where: rows[0][1], Owner: s.digest(), Names: map[schema.Name]schema.Name{},
		}
		for _, table := range tables {
			found.Names[table.Name] = s.foldName(s.usualName(table))
		}
		posts, err := s.posts()
		for _, p := range posts {
			found.Posted = append(found.Posted, lineage.Decode("", p.state)...)
		}
		return err
	})
	slices.SortFunc(found.Posted, func(a, b lineage.Feed) int { return lineage.Compare(a.Link, b.Link) })
	return found, err
}

// usualName is a table's name if no other is in its way. It is for a session that has no entries.
func (s *session) usualName(table *schema.Table) schema.Name {
	name, _, _ := s.nameFor(table) // only another table can make it fail
	return name
}

// describeUsual looks up tables under their usual names.
func (s *session) describeUsual(tables []*schema.Table) ([]*Found, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	names := make([]schema.Name, len(tables))
	for i, table := range tables {
		names[i] = s.usualName(table)
	}
	return s.describeAll(names...)
}

func (t *target) Foreign(ctx context.Context, tables []*schema.Table) (foreign []*schema.Table, err error) {
	err = t.beside(ctx, applier.Owner{}, func(s *session) error {
		all, err := s.describeUsual(tables)
		for i, found := range all {
			if found != nil && !found.Marked {
				foreign = append(foreign, tables[i])
			}
		}
		return err
	})
	return foreign, err
}

// post is one row of an owner's feeds.
type post struct{ namespace, id, state string }

// posts returns the owner's, from all the bookkeeping that the session may read.
func (s *session) posts() (posts []post, err error) {
	if err := s.sync(); err != nil {
		return nil, err
	}
	namespaces, err := s.conn.Namespaces(s.ctx, lineage.Bookkeeping)
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		rows, err := s.tryQuery("SELECT table_id, state FROM " + s.entriesIn(namespace) + " WHERE " + s.ownedBy(lineage.Log, s.digest()))
		if err != nil && s.cause(err) == Outage {
			return nil, err
		}
		for _, row := range rows {
			posts = append(posts, post{namespace: namespace, id: row[0], state: row[1]})
		}
	}
	return posts, nil
}

func (t *target) Post(ctx context.Context, owner applier.Owner, feeds []lineage.Feed) error {
	return t.beside(ctx, owner, func(s *session) error {
		if err := s.createLedger(); err != nil {
			return err
		}
		if _, err := s.checkFence(); err != nil {
			return err
		}
		byLedger, err := s.sortIntoLedgers(feeds)
		if err != nil {
			return err
		}
		if err := s.replacePosts(byLedger); err != nil {
			return err
		}
		return s.endPlain()
	})
}

// sortIntoLedgers makes the bookkeeping that the feeds need. The home stands in for one that can't be had.
func (s *session) sortIntoLedgers(feeds []lineage.Feed) (map[string][]lineage.Feed, error) {
	byLedger, ledgerOf := map[string][]lineage.Feed{}, map[string]string{}
	for _, feed := range feeds {
		namespace := feed.To.Name.Namespace
		if ledgerOf[namespace] == "" {
			hosts, err := s.makeHost(namespace)
			if err != nil {
				return nil, err
			}
			ledgerOf[namespace] = s.traits.Namespace
			if hosts {
				ledgerOf[namespace] = namespace
			}
		}
		byLedger[ledgerOf[namespace]] = append(byLedger[ledgerOf[namespace]], feed)
	}
	return byLedger, nil
}

// makeHost reports whether a namespace other than the home has, or could be given, bookkeeping that the session can write.
func (s *session) makeHost(namespace string) (bool, error) {
	if s.isHome(namespace) {
		return false, nil
	}
	err := s.checkWritable(namespace)
	if s.cause(err) != Missing {
		return err == nil, s.ifOutage(err)
	}
	if err := s.endPlain(); err != nil {
		return false, err
	}
	err = s.createShared(entriesName(namespace), s.entryColumns())
	if fault.Of(err) != nil {
		return false, nil //nolint:nilerr // the home stands in for bookkeeping that is refused
	}
	return err == nil, err
}

func (s *session) ifOutage(err error) error {
	if s.cause(err) == Outage {
		return err
	}
	return nil
}

// replacePosts leaves the commit to its caller.
func (s *session) replacePosts(byLedger map[string][]lineage.Feed) error {
	posts, err := s.posts()
	if err != nil {
		return err
	}
	statements := map[string][]string{}
	// By whole keys, which take no gap lock that another owner's insert would wait for.
	for _, p := range posts {
		statements[p.namespace] = append(statements[p.namespace],
			"DELETE FROM "+s.entriesIn(p.namespace)+" WHERE "+s.ownedBy(lineage.Log, s.digest())+" AND table_id = "+p.id)
	}
	for namespace, feeds := range byLedger {
		row := ledgerRow{log: lineage.Log, target: s.digest(), name: schema.Name{Namespace: namespace}, place: lineage.Log, shared: true}
		for some := range slices.Chunk(feeds, feedsPerRow) {
			statements[namespace] = append(statements[namespace], s.insertRow(namespace, row, lineage.Encode(some)))
			row.id++
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(statements)) {
		if err := s.exec(statements[namespace]...); err != nil {
			return s.explainDDL(err, "write", entriesName(namespace), ToWrite)
		}
		if err := s.showPosts(namespace); err != nil {
			return err
		}
	}
	return nil
}

// showPosts repeats all owners' feeds in the comment of PostgreSQL's bookkeeping, which a user with no right
// to the table can read. Only the table's owner may. The lock orders those who do, and holds up no write.
func (s *session) showPosts(namespace string) error {
	if s.traits.Types.Engine != typemap.Postgres {
		return nil
	}
	entries := s.entriesIn(namespace)
	return s.ifOutage(s.tentatively(func() error {
		if err := s.exec("LOCK TABLE " + entries + " IN SHARE UPDATE EXCLUSIVE MODE"); err != nil {
			return err
		}
		rows, err := s.query("SELECT state FROM " + entries + " WHERE log = " + s.conn.Literal(lineage.Log))
		if err != nil {
			return err
		}
		return s.exec("COMMENT ON TABLE " + entries + " IS " + s.conn.Literal(strings.Join(slices.Concat(rows...), "\n")))
	}))
}
