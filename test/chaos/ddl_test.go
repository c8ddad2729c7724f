//go:build chaos

package chaos

// alter changes the source's schema, one time in four while no node runs.
func (r *round) alter(statements ...string) {
	r.t.Helper()
	writes := r.random.IntN(3)
	change := func() {
		r.note("on the source: %q", statements)
		must(r.t, r.source.alter(statements...))
		r.write(writes)
	}
	if r.random.IntN(4) == 0 {
		r.withNodesDown(change)
	} else {
		change()
	}
	r.recover()
}

func (r *round) changeColumn() {
	added := r.source.now().addedColumns()
	switch {
	case len(added) <= r.random.IntN(2):
		r.alter("ALTER TABLE items ADD COLUMN " + newName("c") + oneOf(r, " int", " int DEFAULT 7"))
	case r.toss():
		r.alter("ALTER TABLE items RENAME COLUMN " + added[0] + " TO " + newName("c"))
	default:
		r.alter("ALTER TABLE items DROP COLUMN " + added[0])
	}
}

// retype also requires a column of the user's own to keep its values.
func (r *round) retype() {
	d := oneOf(r, r.databases...)
	d.Exec(r.t, "ALTER TABLE items ADD COLUMN "+ownColumn+" int", "UPDATE items SET "+ownColumn+" = 42 WHERE id = 1")
	const query = "SELECT data_type FROM information_schema.columns WHERE table_name = 'items' AND column_name = 'n' AND "
	other := "bigint"
	if r.source.Value(r.t, query+r.source.inSchema()) == other {
		other = "int"
	}
	r.expectCopies()
	if r.source.isPostgres() {
		r.alter("ALTER TABLE items ALTER COLUMN n TYPE " + other)
	} else {
		r.alter("ALTER TABLE items MODIFY n " + other)
	}
	must(r.t, d.Expect("SELECT "+ownColumn+" FROM items WHERE id = 1", "42"))
	d.Exec(r.t, "ALTER TABLE items DROP COLUMN "+ownColumn)
}

func (r *round) changeTable() {
	added := r.source.now().addedTables()
	name := newName("extra")
	switch {
	case len(added) <= r.random.IntN(2):
		r.alter("CREATE TABLE "+name+" (id int PRIMARY KEY, note text)", "INSERT INTO "+name+" VALUES (1, 'new'), (2, 'new')")
	case r.toss():
		r.alter("ALTER TABLE " + added[0] + " RENAME TO " + name)
	default:
		r.alter("DROP TABLE " + added[0])
	}
}

func (r *round) changeJournal() {
	if r.toss() {
		r.alter("TRUNCATE TABLE journal")
		return
	}
	const query = `SELECT 1 FROM information_schema.table_constraints
		WHERE table_name = 'journal' AND constraint_type = 'PRIMARY KEY' AND `
	r.expectCopies()
	switch {
	case len(r.source.Rows(r.t, query+r.source.inSchema())) == 0:
		r.alter("ALTER TABLE journal ADD PRIMARY KEY (id)")
	case r.source.isPostgres():
		r.alter("ALTER TABLE journal DROP CONSTRAINT journal_pkey")
	default:
		r.alter("ALTER TABLE journal DROP PRIMARY KEY")
	}
}
