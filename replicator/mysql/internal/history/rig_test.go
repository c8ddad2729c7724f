package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// onBoth runs a test against MySQL and MariaDB side by side. Each has its server's binlog to itself.
func onBoth(t *testing.T, test func(*testing.T, *testenv.Server)) {
	t.Helper()
	for name, engine := range map[string]testenv.Engine{"mysql": testenv.EngineMySQL, "mariadb": testenv.EngineMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testenv.Shared(t, engine))
		})
	}
}

// fakeLog is a log that notes what it is told, and keeps definitions in their stored form.
type fakeLog struct {
	replicator.Host
	lastID   schema.TableID
	tables   map[schema.TableID]*schema.Table
	notes    []string
	reasons  []string
	stored   strings.Builder
	warnings map[string]string
	// state lacks the tables.
	state replicator.State
}

func newFakeLog() *fakeLog {
	return &fakeLog{tables: map[schema.TableID]*schema.Table{}, warnings: map[string]string{}}
}

func (j *fakeLog) NewTableID() schema.TableID {
	j.lastID++
	return j.lastID
}

func (j *fakeLog) SetExclusions(record []byte) { j.state.Exclusions = record }

func (j *fakeLog) Warn(key, text string) {
	j.warnings[key] = text
	if text == "" {
		delete(j.warnings, key)
	}
}

func (j *fakeLog) Define(table *schema.Table) error {
	verb := "new"
	table.Version = 1
	if old := j.tables[table.ID]; old != nil {
		verb = "define"
		table.Version = old.Version + 1
	}
	data, err := json.Marshal(table)
	j.stored.WriteString(string(data) + string(table.Metadata))
	kept := new(schema.Table)
	j.tables[table.ID] = kept
	if table.Dropped {
		delete(j.tables, table.ID)
		verb = "drop"
	}
	j.notes = append(j.notes, verb+" "+table.Name.Local)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, kept)
}

func (j *fakeLog) Append(record *schema.Record) error {
	if j.tables[record.Table.ID].Version != record.Table.Version {
		return fmt.Errorf("a record has an old definition of %s", record.Table.Name)
	}
	if verb := map[schema.Op]string{schema.Truncate: "truncate", schema.CopyEnd: "empty"}[record.Op]; verb != "" {
		j.notes = append(j.notes, verb+" "+record.Table.Name.Local)
	}
	return nil
}

func (j *fakeLog) Stale(id schema.TableID, reason string) {
	j.notes = append(j.notes, "stale "+j.tables[id].Name.Local)
	j.reasons = append(j.reasons, reason)
}

// rig feeds a history with a real binlog. The history's user can do nothing but read.
type rig struct {
	*History
	t        *testing.T
	db       *testenv.Database
	user     string
	admin    *sql.Conn
	reader   *sql.DB
	recorded *fakeLog
	options  Options
	binlog   *replication.BinlogStreamer
	at       mysql.Position
	wrote    bool
}

var lastServerID atomic.Uint32

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T, server *testenv.Server, filter replicator.Filter, setup ...string) *rig {
	t.Helper()
	db := server.NewDatabase(t)
	user := db.NewUser(t)
	db.Exec(t, append(setup, "GRANT SELECT ON "+db.Name+".* TO "+user)...)
	config, err := mydb.Parse(db.URLAs(user, testenv.Password))
	check(t, err)
	r := &rig{t: t, db: db, user: user, admin: db.Session(t), recorded: newFakeLog(), options: Options{Database: db.Name, Filter: filter}}
	r.reader, err = mydb.Open(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { _ = r.reader.Close() })
	r.restart()
	r.copy()

	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 1<<20 + lastServerID.Add(1), Flavor: map[bool]string{false: "mysql", true: "mariadb"}[r.mariaDB],
		Host: "127.0.0.1", Port: uint16(server.Port), User: "root", Password: testenv.Password,
		DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
		RowsEventDecodeFunc: func(*replication.RowsEvent, []byte) error { return nil },
	})
	t.Cleanup(syncer.Close)
	r.at = r.head()
	r.binlog, err = syncer.StartSync(r.at)
	check(t, err)
	r.take()
	return r
}

// restart makes the history anew from what the log holds.
func (r *rig) restart() {
	r.t.Helper()
	state := r.recorded.state
	for _, table := range r.recorded.tables {
		state.Tables = append(state.Tables, table)
	}
	var err error
	r.History, err = Restore(r.t.Context(), r.reader, r.recorded, r.options, state)
	check(r.t, err)
	r.recorded.state.Position = []byte("some")
}

// copy does to the history what a copy of all tables does.
func (r *rig) copy() {
	r.t.Helper()
	catalog, err := r.Read(r.t.Context(), r.reader, nil)
	check(r.t, err)
	check(r.t, r.Adopt(catalog))
}

func (r *rig) head() mysql.Position {
	query := "SHOW BINARY LOG STATUS"
	if r.mariaDB || r.version < 80200 {
		query = "SHOW MASTER STATUS"
	}
	fields := strings.Split(r.db.Rows(r.t, query)[0], "|")
	offset, err := strconv.ParseUint(fields[1], 10, 32)
	check(r.t, err)
	return mysql.Position{Name: fields[0], Pos: uint32(offset)}
}

func (r *rig) try(statement string) error {
	_, err := r.admin.ExecContext(r.t.Context(), statement)
	return err
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	if err := r.try(statement); err != nil {
		r.t.Fatalf("%v\nin: %s", err, statement)
	}
}

// take returns what the log was told since the last call.
func (r *rig) take() string {
	notes := strings.Join(r.recorded.notes, ", ")
	r.recorded.notes = nil
	return notes
}

// catchUp applies the binlog up to its head, and checks each table map against the layout.
func (r *rig) catchUp() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	for head := r.head(); r.at.Pos < head.Pos; {
		event, err := r.binlog.GetEvent(ctx)
		check(r.t, err)
		r.at.Pos = max(r.at.Pos, event.Header.LogPos)
		switch e := event.Event.(type) {
		case *replication.QueryEvent:
			outcome, err := r.Apply(ctx, r.reader, Query{
				Database: string(e.Schema), Text: e.Query, StatusVars: e.StatusVars, Time: time.Unix(int64(event.Header.Timestamp), 0),
			})
			check(r.t, err)
			r.wrote = r.wrote || outcome.Write
		case *replication.TableMapEvent:
			r.checkLayout(e)
		}
	}
}

func (r *rig) checkLayout(e *replication.TableMapEvent) {
	r.t.Helper()
	table := r.Lookup(string(e.Schema), string(e.Table))
	if table == nil || table.Guessed {
		return
	}
	if len(table.Layout) != int(e.ColumnCount) {
		r.t.Fatalf("%s has %d fields in the binlog, and the layout %d", e.Table, e.ColumnCount, len(table.Layout))
	}
	for i, field := range table.Layout {
		_, nullable := e.Nullable(i)
		isVarchar := field.Type.Base == "varchar" || field.Type.Base == "varbinary"
		hasPlainType := !field.Compressed && field.Type.Kind != schema.Vector
		typeDiffers := hasPlainType && isVarchar != (e.ColumnType[i] == mysql.MYSQL_TYPE_VARCHAR)
		if !field.Hidden && (nullable != field.Nullable || typeDiffers) {
			r.t.Fatalf("field %d of %s has type %d and nullable %v in the binlog, and the layout %+v",
				i, e.Table, e.ColumnType[i], nullable, field)
		}
	}
}

// expect runs a script, and checks what the log is told.
func (r *rig) expect(script, notes string) {
	r.t.Helper()
	r.exec(script)
	r.catchUp()
	if got := r.take(); got != notes {
		r.t.Fatalf("after: %s\ngot:  %s\nwant: %s\n%q", script, got, notes, r.recorded.reasons)
	}
}

func (r *rig) table(name string) *Table { return r.Lookup(r.db.Name, name) }

// describe spells a shape without ids or backfills, which the catalog can't know.
func describe(s *shape) (lines []string) {
	if s == nil {
		return nil
	}
	name := func(id schema.ColumnID) string {
		if c := s.column(id); c != nil {
			return c.Name
		}
		return "(expression)"
	}
	for _, x := range s.Indexes {
		isKey := s.keyIndex() != nil && s.keyIndex().Name == x.Name
		line := fmt.Sprintf("index %s unique=%v special=%v hashed=%v key=%v", x.Name, x.Unique, x.Special, x.Hashed, isKey)
		for _, p := range x.Parts {
			line += fmt.Sprintf(" %s(%d)", name(p.Column), p.Prefix)
		}
		lines = append(lines, line)
	}
	for _, fk := range s.ForeignKeys {
		line := fmt.Sprint("foreign key ", fk.Name, fk.Parent, fk.ParentColumns, fk.OnDelete, "/", fk.OnUpdate)
		for _, id := range fk.Columns {
			line += " " + name(id)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	for i, c := range s.Columns {
		// No catalog shows these.
		c.ID = schema.ColumnID(i)
		c.Backfill = nil
		c.Boolean = false
		data, _ := json.Marshal(c)
		lines = append(lines, string(data))
	}
	return append(lines, fmt.Sprint(s.Name, " ", s.Engine, " ", s.Collation, " ", s.Versioned))
}

// matchCatalog fails unless the history is what a fresh look at the catalog gives.
func (r *rig) matchCatalog(after string) {
	r.t.Helper()
	catalog, err := r.Read(r.t.Context(), r.reader, nil)
	check(r.t, err)
	if len(r.Tables()) > len(catalog.shapes) {
		r.t.Fatalf("after: %s\nthe history has %d tables, and the catalog %d", after, len(r.Tables()), len(catalog.shapes))
	}
	for k, found := range catalog.shapes {
		got, want := describe(r.shapes[k]), describe(found)
		without := func(a, b []string) string {
			return strings.Join(slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) }), "\n")
		}
		if !slices.Equal(got, want) {
			r.t.Errorf("after: %s\nthe history has:\n%s\nthe catalog has:\n%s", after, without(got, want), without(want, got))
			r.copy()
		}
	}
}

// held is a table's rows as a target would hold them.
type held struct {
	table *schema.Table
	rows  [][]*schema.Value
}

// hold reads a table's values in the forms of package schema.
func (r *rig) hold(table *schema.Table) held {
	r.t.Helper()
	var list []string
	for _, c := range table.Columns {
		form := "CAST(%s AS BINARY)"
		switch c.Type.Kind {
		case schema.Int, schema.Decimal, schema.Year, schema.Enum, schema.Set:
			form = "CAST(%s + 0 AS BINARY)"
		case schema.Float32, schema.Float64:
			form = "CAST(%s AS DOUBLE)"
		default:
		}
		list = append(list, fmt.Sprintf(form, mydb.Quote(c.Name)))
	}
	values, fields := make([]sql.NullString, len(list)), make([]any, len(list))
	for i := range values {
		fields[i] = &values[i]
	}
	h := held{table: table}
	check(r.t, each(r.t.Context(), r.reader, "SELECT "+strings.Join(list, ", ")+" FROM "+mydb.QuoteName(table.Name), nil, fields, func() {
		row := make([]*schema.Value, len(values))
		for i, v := range values {
			if bits := map[schema.Kind]int{schema.Float32: 32, schema.Float64: 64}[table.Columns[i].Type.Kind]; bits > 0 {
				n, _ := strconv.ParseFloat(v.String, 64)
				v.String = strconv.FormatFloat(n, 'g', -1, bits)
			}
			if v.Valid {
				row[i] = &schema.Value{Data: []byte(v.String)}
			}
		}
		h.rows = append(h.rows, row)
	}))
	return h
}

// as returns the rows once a target has moved to another definition.
func (h held) as(table *schema.Table) (rows []string) {
	for _, row := range h.rows {
		var line string
		for _, c := range table.Columns {
			v, form := c.Backfill, c.Type
			if at := h.table.Position(c.ID); at >= 0 {
				v, form = row[at], h.table.Columns[at].Type
			}
			if v == nil {
				line += c.Name + "=NULL "
			} else {
				line += fmt.Sprintf("%s=%q ", c.Name, cast(string(v.Data), form, c.Type))
			}
		}
		rows = append(rows, line)
	}
	slices.Sort(rows)
	return rows
}

// cast spells what a value means in a column of another type.
func cast(data string, from, to schema.Type) string {
	switch {
	case from.Kind == schema.Text:
		data, _ = decode(data, from.Charset)
	case hasLabels(from.Kind) && to.Kind == schema.Set:
		return fmt.Sprint(slices.Sorted(strings.SplitSeq(spellMembers(data, from), ",")))
	case hasLabels(from.Kind) && (data != "0" || to.Kind != schema.Enum):
		return spellMembers(data, from)
	case to.Scale > from.Scale:
		data += map[bool]string{true: "."}[from.Scale == 0] + strings.Repeat("0", to.Scale-from.Scale)
	}
	return data
}

// differ runs a statement that may alter a table, and holds the history to the
// server: its shapes to the catalog and, unless it is stale, its values to the rows.
func (r *rig) differ(name, statement string) (stale bool, refusal error) {
	r.t.Helper()
	var before held
	if table := r.table(name); table != nil {
		before = r.hold(table.Definition)
	}
	r.take()
	r.recorded.reasons = nil
	if err := r.try(statement); err != nil {
		return false, err
	}
	r.catchUp()
	r.matchCatalog(statement)
	stale = len(r.recorded.reasons) > 0 || slices.ContainsFunc(r.Tables(), func(t *Table) bool { return t.Guessed })
	if stale {
		r.copy()
	} else if before.table != nil {
		now := r.ByID(before.table.ID).Definition
		got, want := before.as(now), r.hold(now).as(now)
		if !slices.Equal(got, want) {
			r.t.Errorf("after: %s\na target holds:\n%s\nthe source holds:\n%s",
				statement, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	return stale, nil
}
