package sqltarget_test

import (
	"strings"
	"testing"

	"rowrelay/schema"
	"rowrelay/testenv"
)

// encoded returns a rig whose PostgreSQL database has an encoding.
func encoded(t *testing.T, encoding string) *rig {
	t.Parallel()
	return rigOn(t, testenv.Postgres(t), "ENCODING '"+encoding+"' TEMPLATE template0")
}

func characters(native, base string, length int) schema.Type {
	return schema.Type{Kind: schema.Text, Native: native, Base: base, Length: length}
}

func TestOwnTableThatCountsBytesHoldsAllCharacters(t *testing.T) {
	r := encoded(t, "SQL_ASCII")
	two := characters("character varying(2)", "varchar", 2)
	cities := table(1, "städte", "code text key", "padded text", "list text")
	cities.Columns[0].Type = two
	cities.Columns[1].Type = characters("character(2)", "bpchar", 2)
	cities.Columns[2].Type = schema.Type{Kind: schema.Array, Native: "character varying(2)[]", Base: "_varchar", Element: &two}
	notes := mysqlTable(2, "notes", "body text")
	long := strings.Repeat("ü", 20)
	r.copy(cities, "üa|ü |{üü}")
	r.copy(notes, long[:20])
	r.catchUp()
	r.Commit(insert(cities, "üb|üü|{ü}"), insert(cities, "üc|a |{}"), remove(cities, "üc|?|?"), insert(notes, long),
		remove(notes, long[:20]))
	r.expect(`SELECT * FROM "städte"`, "üa|ü |{üü}", "üb|üü|{ü}")
	r.has("SELECT body FROM notes", long)
	r.has("SELECT count(*) FROM _rowrelay_tables WHERE state ~ '[^[:ascii:]]'", "0")
}

func TestLimitInBytesHoldsALongerValue(t *testing.T) {
	t.Parallel()
	code := schema.Name{Namespace: "public", Local: "code"}
	three := characters("character varying(3)", "varchar", 3)
	domain := three
	domain.Native = `"public"."code"`
	domain.Defined = &code
	for name, c := range map[string]struct {
		source  schema.Type
		created string
	}{
		"the user's column": {three, "CREATE TABLE items (id int PRIMARY KEY, v varchar(3))"},
		"a domain":          {domain, "SELECT 1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := encoded(t, "SQL_ASCII")
			r.exec(c.created)
			items := table(1, "items", "id int key", "v text")
			items.Columns[1].Type = c.source
			if c.source.Defined != nil {
				items.Types = []schema.UserType{{Name: code, Form: schema.DomainForm, Of: &three}}
			}
			_, err := r.checkRows(items, []string{"2", "üb "})
			r.finds(err, "SQL_ASCII")
			r.copy(items, "1|üa")
			r.catchUp()
			r.Commit(insert(items, "2|üb "))
			_ = r.faults(false, "column v", "SQL_ASCII", "4 bytes")
			r.exec("ALTER TABLE items ALTER v TYPE text")
			r.expect("SELECT v FROM items", "üa", "üb ")
		})
	}
}

func TestNameValueIsNeverCut(t *testing.T) {
	t.Parallel()
	// A LATIN1 source has room for 63 of these.
	for encoding, most := range map[string]int{"UTF8": 31, "EUC_JP": 21, "LATIN1": 63} {
		t.Run(encoding, func(t *testing.T) {
			r := encoded(t, encoding)
			name := characters("name", "name", 0)
			fits := strings.Repeat("é", most)
			items := table(1, "items", "id text key", "list text")
			items.Columns[0].Type = name
			items.Columns[1].Type = schema.Type{Kind: schema.Array, Native: "name[]", Base: "_name", Element: &name}
			_, err := r.checkRows(items, []string{"a", "{" + fits + "é}"})
			r.finds(err, "column list", "63 bytes")
			r.copy(items, fits+"|{}")
			r.catchUp()
			r.Commit(insert(items, fits+"é|{}"))
			_ = r.faults(false, "column id", "63 bytes")
			r.exec("ALTER TABLE items ALTER id TYPE text")
			r.expect("SELECT id FROM items", fits, fits+"é")
		})
	}
}

func TestElementOfOneByteIsNeverCut(t *testing.T) {
	conform(t, func(r *rig) {
		r.exec(`CREATE TABLE items (id int PRIMARY KEY, v "char"[])`)
		_, err := r.checkRows(table(1, "items", "id int key", "v text"), []string{"1", `{a,"","\\303"}`}, []string{"2", "{ab}"})
		r.finds(err, "column v", "one byte", "in 1 row")
	}, onPostgres)
}

func TestTypeWithNamesThatGrowInUTF8(t *testing.T) {
	conform(t, func(r *rig) {
		long := strings.Repeat("é", 40)
		name := schema.Name{Namespace: "public", Local: long}
		items := table(1, "items", "id int key", "v text")
		number := items.Columns[0].Type
		items.Columns[1].Type = schema.Type{Kind: schema.Other, Native: `"public"."` + long + `"`, Base: long, Defined: &name}
		items.Types = []schema.UserType{{Name: name, Form: schema.EnumForm, Labels: []string{long}}}
		r.finds(r.check(items), "80 bytes")
		fields := []schema.Column{{ID: 1, Name: long + "x", Type: number}, {ID: 2, Name: long + "y", Type: number}}
		items.Types = []schema.UserType{{Name: name, Form: schema.CompositeForm, Fields: fields}}
		r.copy(items, "1|(2,3)")
		r.Commit(define(items), insert(items, "2|(4,5)"))
		r.expect("SELECT v FROM items", "(2,3)", "(4,5)")
	}, onPostgres)
}

func TestCharacterThatTheEncodingLacksIsHeld(t *testing.T) {
	t.Parallel()
	// The server itself refuses only the first two.
	for _, c := range []struct{ encoding, held, lacking string }{
		{"LATIN1", "é", "€"}, {"WIN1252", "€", "語"}, {"EUC_JP", "語", "¦"}, {"EUC_TW", "語", "个"}, {"EUC_JIS_2004", "か\u309a", "\u0085"},
	} {
		t.Run(c.encoding, func(t *testing.T) {
			r := encoded(t, c.encoding)
			items := table(1, c.held, "id text key", c.held+" text")
			items.Database = "😀" // which only the bookkeeping has
			_, err := r.checkRows(items, []string{"a", c.held}, []string{"b", c.lacking})
			r.finds(err, c.encoding)
			r.copy(items, c.held+"|"+c.held)
			r.catchUpAndStop()
			r.Commit(insert(items, "a|"+c.held))
			r.catchUp()
			r.Commit(insert(items, "b|"+c.held+c.lacking))
			_ = r.faults(false, "column "+c.held, c.encoding, "UTF8")
			r.has(`SELECT * FROM "`+c.held+`"`, c.held+"|"+c.held, "a|"+c.held)
		})
	}
}

func TestNameThatTheEncodingCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	for name, definition := range map[string]*schema.Table{
		"table":       table(1, "😀", "id int key"),
		"column":      table(1, "items", "id int key", "¦ int"),
		"long column": table(1, "items", "id int key", strings.Repeat("é", 30)+" int"),
	} {
		t.Run(name, func(t *testing.T) {
			r := encoded(t, "EUC_JP")
			r.finds(r.check(definition), "EUC_JP", "UTF8")
			r.copy(definition)
			_ = r.faults(false, "EUC_JP", "UTF8")
			r.has("SELECT count(*) FROM pg_tables WHERE tablename = 'items'", "0")
		})
	}
}

func TestCascadeOfALongerKeyFindsNoShorterOne(t *testing.T) {
	conform(t, func(r *rig) {
		posts := mysqlTable(1, "posts", "id int key", "author text")
		posts.Columns[1].Type = schema.Type{
			Kind: schema.Text, Native: "varchar(3)", Base: "varchar", Length: 3, Charset: "utf8mb4", Collation: "utf8mb4_0900_bin",
		}
		r.copy(posts, "1|ann", "2|bob")
		r.Commit(record(schema.Cascade, posts, "?|annette", ""), record(schema.Cascade, posts, "?|bob", ""))
		r.expect("SELECT id FROM posts", "1")
	})
}
