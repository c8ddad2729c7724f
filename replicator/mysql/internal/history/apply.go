package history

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// Query is a query event of the binlog.
type Query struct {
	// Database is the session's default one.
	Database string
	// Text is in the client's character set.
	Text       []byte
	StatusVars []byte
	// Time is from the event's header, in whole seconds.
	Time time.Time
}

// Outcome is what a query turned out to be.
type Outcome struct {
	// Write says that it wrote rows, and was logged as a statement. The mirrored
	// tables that it may have changed have been marked stale.
	Write bool
}

// applying is the step of one statement.
type applying struct {
	*step
	session *session
	query   Query
	ddl.Statement
	// outage is the first failure of a question that the session put to the server.
	outage error
}

// Apply takes one query event that isn't transaction control. What it can't
// follow it reads from the catalog, so that only an outage or a fault is an error.
func (h *History) Apply(ctx context.Context, conn Conn, query Query) (Outcome, error) {
	status, statusErr := ddl.ParseStatus(query.StatusVars, h.mariaDB)
	session := &session{server: h.server, status: status, start: query.Time}
	text := string(query.Text)
	if status.Undone || ddl.KindOf(text, session.dialect()) == ddl.Ignored {
		return Outcome{}, h.recallDirectWrites(query)
	}
	a := &applying{step: h.newStep(conn), session: session, query: query}
	session.convertZone = func(clock, from, to string) (converted string) {
		if from != "" && to != "" && a.outage == nil {
			converted, a.outage = askZone(ctx, conn, clock, from, to)
		}
		return converted
	}
	a.parse(text)
	if statusErr != nil && !errors.Is(statusErr, ddl.ErrUnknownStatus) {
		a.Unparsed = statusErr
	}
	a.trace()
	if err := a.run(ctx); err != nil {
		return Outcome{}, err
	}
	if a.outage != nil {
		return Outcome{}, a.outage
	}
	outcome := Outcome{Write: a.Kind == ddl.Write || a.Selects && !a.Temporary && len(a.guesses) > 0}
	if len(a.stale) == 0 && a.Kind == ddl.Write {
		return outcome, nil
	}
	if err := a.confirmAssumptions(ctx); err != nil {
		return Outcome{}, err
	}
	return outcome, a.finish(ctx)
}

func (a *applying) parse(text string) {
	s := a.session
	s.client = cmp.Or(charsetOf(s.collations[s.status.Client]), "utf8mb4")
	s.connection = cmp.Or(charsetOf(s.collations[s.status.Connection]), s.client)
	// The server logs some CREATE TABLE statements in place of the user's.
	s.rewritten = isSpelledByServer(text) &&
		(s.mariaDB || strings.HasSuffix(text, "START TRANSACTION") || strings.Contains(text, "my_row_id"))
	exact := true
	if !passesThrough(s.client) && !isASCII(text) {
		if s.rewritten && utf8.ValidString(text) {
			exact = false // it is probably in UTF-8, whatever the client spoke
		} else {
			text, exact = decode(text, s.client)
		}
	}
	a.Statement = a.parser.Parse(text, s.dialect())
	a.statement = strings.ToValidUTF8(text, "\uFFFD")
	if !exact {
		a.Unparsed = errors.New("its text has no exact equal in UTF-8")
	}
	for _, names := range [][]schema.Name{a.Tables, a.Others} {
		for i := range names {
			names[i] = a.qualified(names[i])
		}
	}
}

// isSpelledByServer reports whether a statement is laid out as SHOW CREATE TABLE does it.
func isSpelledByServer(text string) bool {
	return strings.HasPrefix(text, "CREATE ") && strings.Contains(text, " (\n  ") && strings.Contains(text, "\n)")
}

func (a *applying) qualified(name schema.Name) schema.Name {
	name.Namespace = cmp.Or(name.Namespace, a.query.Database)
	return a.stored(name)
}

func (a *applying) run(ctx context.Context) error {
	if err := a.staleMembers(ctx); err != nil {
		return err
	}
	switch a.Kind {
	case ddl.Write:
		return a.write(ctx)
	case ddl.CreateTable:
		a.create(a.Tables[0])
		return a.awaitQueried(ctx)
	case ddl.AlterTable:
		a.alter(a.Tables[0])
	case ddl.RenameTables:
		for pair := range slices.Chunk(a.Tables, 2) {
			a.rename(pair[0], pair[1])
		}
	case ddl.DropTables:
		a.drop()
	case ddl.TruncateTable:
		return a.truncate()
	case ddl.RepairTables:
		a.repair()
	case ddl.CreateDatabase:
		a.createDatabase(a.namedDatabase())
	case ddl.AlterDatabase:
		a.alterDatabase(a.namedDatabase())
	case ddl.DropDatabase:
		a.dropDatabase(a.namedDatabase())
	case ddl.Ignored:
	}
	return nil
}

// exact returns a table's shape just before the statement, or why it isn't known.
func (a *applying) exact(name schema.Name) (*shape, error) {
	switch s := a.shapes[a.key(name)]; {
	case s == nil:
		return nil, missing("table", name.String())
	case a.temporary[a.key(name)]:
		return nil, errors.New("a temporary table has the same name")
	case s.GuessedAt != 0 && s.GuessedAt >= a.query.Time.Unix():
		return nil, errors.New("the table's shape was read after it")
	default:
		return s, nil
	}
}

func (a *applying) giveUp(name schema.Name, why error) {
	a.guess(name, "a statement could not be followed: "+why.Error())
}

func (a *applying) create(name schema.Name) {
	k := a.key(name)
	if a.Temporary {
		a.temporary[k] = true
		return
	}
	known := a.shapes[k]
	// MySQL marks a statement as atomic only if it did something, so IF NOT EXISTS has then found no table.
	isSurelyNew := a.session.status.Atomic && known == nil
	if a.Optional && !isSurelyNew {
		if known != nil && known.GuessedAt == 0 {
			return
		}
		if known != nil || a.unlisted[k] || a.absent[k] || !a.selects(name) {
			a.giveUp(name, errors.New("the table may have existed before"))
			return
		}
	}
	a.remove(k)
	s, err := a.newShape(name)
	if err != nil {
		a.giveUp(name, err)
	} else if a.selects(name) || a.isParent(k) || a.mirrorsFrom(k.Namespace) {
		a.put(s)
		a.created = append(a.created, k)
	}
}

// mirrorsFrom reports whether a database is the URL's, or has a mirrored table.
func (h *History) mirrorsFrom(database string) bool {
	for _, p := range h.published {
		if h.fold(p.definition.Name.Namespace) == database {
			return true
		}
	}
	return database == h.fold(h.scope)
}

func (a *applying) newShape(name schema.Name) (*shape, error) {
	if a.Unparsed != nil {
		return nil, a.Unparsed
	}
	if a.Like != nil {
		model, err := a.exact(a.qualified(*a.Like))
		if err != nil {
			return nil, err
		}
		s := model.clone()
		s.id = 0
		s.Name = name
		s.ForeignKeys = nil
		for i := range s.Columns {
			s.Columns[i].Backfill = nil
		}
		return s, nil
	}
	db, known := a.databases[a.fold(name.Namespace)]
	if !known {
		return nil, missing("database", name.Namespace)
	}
	blank := &shape{Name: name, Engine: a.defaultEngine, Collation: db.Collation, Assumed: db.GuessedAt >= a.query.Time.Unix()}
	made, err := a.session.alter(blank, &a.Statement, db.Collation)
	if err != nil {
		return nil, err
	}
	return made.next, nil
}

func (a *applying) alter(name schema.Name) {
	if a.Optional && a.shapes[a.key(name)] == nil && !a.unlisted[a.key(name)] && a.NewName == nil {
		return
	}
	final := name
	if a.NewName != nil {
		final = a.qualified(*a.NewName)
	}
	reason, err := a.alterShape(name, final)
	if a.MovesRows {
		reason = "rows were moved or deleted by ALTER TABLE"
	}
	if a.NewName != nil {
		a.rename(name, final)
	}
	if err != nil {
		a.giveUp(final, err)
	} else if reason != "" {
		a.stale[a.key(final)] = reason
	}
	for _, other := range a.Others {
		a.stale[a.key(other)] = reason
		if a.shapes[a.key(other)] == nil {
			a.guess(other, reason)
		}
	}
}

// alterShape does all of an ALTER TABLE but its rename to final. It returns why the rows can't be known from the two shapes, or "".
func (a *applying) alterShape(name, final schema.Name) (reason string, err error) {
	if a.Unparsed != nil {
		return "", a.Unparsed
	}
	old, err := a.exact(name)
	if err != nil {
		return "", err
	}
	made, err := a.session.alter(old, &a.Statement, a.databases[a.fold(name.Namespace)].Collation)
	if err != nil {
		return "", err
	}
	reason = made.backfill(func(c *column) bool { return !a.omits(final, c) })
	a.put(made.next)
	a.follow(old, made.next)
	return reason, nil
}

func (a *applying) rename(from, to schema.Name) {
	if from == to {
		return
	}
	_, doubt := a.exact(from)
	source := a.key(from)
	if a.temporary[source] {
		a.temporary[a.key(to)] = true
		a.giveUp(from, doubt)
		a.giveUp(to, doubt)
		return
	}
	old := a.shapes[source]
	if old == nil && a.Optional && !a.unlisted[source] && a.selects(from) {
		return
	}
	// What this statement has found of the table so far goes with it.
	reason := a.stale[source]
	wasGuessed := a.guesses[source] != schema.Name{}
	delete(a.stale, source)
	delete(a.spreads, source)
	delete(a.guesses, source)
	_, wasUnread := a.unread[source]
	a.remove(source)
	if old == nil {
		a.remove(a.key(to))
		a.follow(&shape{Name: from}, &shape{Name: to})
		if wasUnread && a.selects(to) {
			a.unread[a.key(to)] = to
		}
	} else {
		next := old.renamed(to)
		a.put(next)
		a.follow(old, next)
	}
	if wasGuessed {
		a.guess(to, reason)
	} else if doubt != nil {
		a.giveUp(to, doubt)
	}
}

func (a *applying) drop() {
	for _, name := range a.Tables {
		if a.Temporary {
			delete(a.temporary, a.key(name))
		} else {
			a.remove(a.key(name))
		}
	}
}

func (a *applying) truncate() error {
	for _, name := range a.Tables {
		table := a.tables[a.key(name)].Table
		if table == nil || table.Definition == nil {
			continue
		}
		if a.temporary[a.key(name)] {
			a.stale[a.key(name)] = "it was truncated, or a temporary table of the same name was"
			continue
		}
		record := &schema.Record{Op: schema.Truncate, Table: table.Definition, Origin: &schema.Origin{Time: a.query.Time}}
		if err := a.log.Append(record); err != nil {
			return err
		}
	}
	return nil
}

func (a *applying) repair() {
	for _, name := range a.Tables {
		if s := a.shapes[a.key(name)]; s != nil && s.Engine != "innodb" {
			a.stale[a.key(name)] = "it was repaired, which may lose rows"
		}
	}
}

func (a *applying) namedDatabase() string { return a.fold(cmp.Or(a.Database, a.query.Database)) }

func (a *applying) serverCollation() string { return a.collations[a.session.status.Server] }

func (a *applying) createDatabase(name string) {
	if _, exists := a.databases[name]; exists && a.Optional {
		return
	}
	if a.MovesRows { // OR REPLACE
		a.removeTablesOf(name)
	}
	a.databases[name] = database{Collation: a.session.collation(a.Encoding, a.serverCollation())}
}

func (a *applying) alterDatabase(name string) {
	if a.Encoding == (ddl.Encoding{}) {
		return
	}
	old := a.databases[name]
	if a.Encoding.Charset == "default" {
		old.Collation = a.serverCollation()
	}
	a.databases[name] = database{Collation: a.session.collation(a.Encoding, old.Collation)}
	for _, s := range a.shapes {
		if s.Assumed && old.GuessedAt >= a.query.Time.Unix() && a.fold(s.Name.Namespace) == name {
			a.guess(s.Name, "its database had another character set when it was created")
		}
	}
}

func (a *applying) dropDatabase(name string) {
	a.removeTablesOf(name)
	maps.DeleteFunc(a.unread, func(k key, _ schema.Name) bool { return k.Namespace == name })
	delete(a.databases, name)
}

func (a *applying) removeTablesOf(database string) {
	for k := range a.shapes {
		if k.Namespace == database {
			a.remove(k)
		}
	}
}
