package pipeline

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/testenv"
)

// family is a random schema whose tables refer to each other.
type family struct {
	*rand.Rand
	tables []*relative
}

type relative struct {
	name string
	// key and columns name their types by their first letter: i for an integer, s for a text.
	key, columns []string
	references   []reference
}

type reference struct {
	parent       *relative
	ours, theirs []string
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// grow adds a table, and returns its DDL. It may refer to itself, to a key or a unique column, and by a part of its own key.
func (f *family) grow(collation string) string {
	t := &relative{name: fmt.Sprint("t", len(f.tables)), key: []string{oneOf(f.Rand, "i_id", "i_id", "s_id")}}
	t.columns = []string{t.key[0], "i_code", "s_note"}
	parents, clauses := f.tables, ""
	for n := range min(len(parents), 1+f.IntN(3)) {
		ref := reference{parent: oneOf(f.Rand, parents...)}
		onDelete, onUpdate := oneOf(f.Rand, "CASCADE", "CASCADE", "SET NULL"), oneOf(f.Rand, "CASCADE", "CASCADE", "SET NULL", "RESTRICT")
		identifying := n == 0 && len(ref.parent.key) < 3 && f.IntN(2) == 0
		switch {
		case identifying:
			onDelete, onUpdate = "CASCADE", oneOf(f.Rand, "CASCADE", "CASCADE", "RESTRICT")
		case f.IntN(5) == 0:
			ref.parent, onUpdate = t, "RESTRICT"
		}
		ref.theirs = slices.Clone(oneOf(f.Rand, ref.parent.key, ref.parent.key, []string{"i_code"}))
		for i, column := range ref.theirs {
			ref.ours = append(ref.ours, fmt.Sprintf("%c_ref%d%d", column[0], n, i))
		}
		if identifying {
			t.key = append(t.key, ref.ours...)
		}
		t.columns, t.references = append(t.columns, ref.ours...), append(t.references, ref)
		clauses += fmt.Sprintf(", FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
			commas(ref.ours), ref.parent.name, commas(ref.theirs), onDelete, onUpdate)
	}
	f.tables = append(f.tables, t)
	var columns []string
	for _, column := range t.columns {
		columns = append(columns, column+map[byte]string{'i': " int", 's': " varchar(20) COLLATE " + collation}[column[0]])
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s), UNIQUE (i_code)%s)", t.name, commas(columns), commas(t.key), clauses)
}

func commas(names []string) string { return strings.Join(names, ", ") }

func (f *family) value(column string) string {
	if column[0] == 'i' {
		return strconv.Itoa(f.IntN(60))
	}
	return fmt.Sprintf("'%s%d%s'", oneOf(f.Rand, "key", "Key", "KÉY", "键"), f.IntN(20), oneOf(f.Rand, "", "", " "))
}

// referTo returns the values by which a row refers to some parent, with texts in another spelling.
func (f *family) referTo(ref reference) (values []string) {
	order := f.Uint32()
	for _, column := range ref.theirs {
		if column[0] == 's' {
			column = fmt.Sprintf(oneOf(f.Rand, "%s", "UPPER(%s)", "LOWER(%s)", "REPLACE(%s, 'e', 'é')"), column)
		}
		values = append(values, fmt.Sprintf("(SELECT * FROM (SELECT %s FROM %s ORDER BY MD5(CONCAT(%d, %s)) LIMIT 1) AS p)",
			column, ref.parent.name, order, commas(ref.parent.key)))
	}
	return values
}

func (f *family) insert(verb string, t *relative) string {
	values := []string{f.value(t.key[0]), f.value("i"), f.value("s")}
	for _, ref := range t.references {
		values = append(values, f.referTo(ref)...)
	}
	return fmt.Sprintf("%s INTO %s (%s) VALUES (%s)", verb, t.name, commas(t.columns), commas(values))
}

func (f *family) write() string {
	t := oneOf(f.Rand, f.tables...)
	some := fmt.Sprintf("ORDER BY MD5(CONCAT(%d, %s)) LIMIT %d", f.Uint32(), commas(t.key), oneOf(f.Rand, 1, 1, 1, 3))
	switch n := f.IntN(40); {
	case n < 3:
		return fmt.Sprintf("DELETE FROM %s %s", t.name, some)
	case n < 4:
		return fmt.Sprintf("SET foreign_key_checks = 0; DELETE FROM %s %s; SET foreign_key_checks = 1", t.name, some)
	case n < 6:
		return f.insert("REPLACE", t)
	case n < 14:
		column := oneOf(f.Rand, t.key[0], t.key[0], "i_code", "s_note")
		return fmt.Sprintf("UPDATE %s SET %s = %s %s", t.name, column, oneOf(f.Rand, f.value(column), "UPPER("+column+")"), some)
	case n < 16 && t.references != nil:
		ref := oneOf(f.Rand, t.references...)
		values := f.referTo(ref)
		for i := range values {
			values[i] = ref.ours[i] + " = " + values[i]
		}
		return fmt.Sprintf("UPDATE %s SET %s %s", t.name, commas(values), some)
	}
	return f.insert("INSERT", t)
}

// play runs a transaction. Many of its statements break a constraint, which rolls only that one back.
func (f *family) play(t *testing.T, db *testenv.Database) {
	session := db.Session(t)
	defer session.Close()
	xa := fmt.Sprintf("'%s'", db.Name)
	frame := oneOf(f.Rand, [2]string{"BEGIN", "COMMIT"}, [2]string{"BEGIN", "COMMIT"},
		[2]string{"XA START " + xa, "XA END " + xa + "; XA PREPARE " + xa +
			"; XA " + oneOf(f.Rand, "COMMIT ", "COMMIT ", "ROLLBACK ") + xa})
	_, err := session.ExecContext(t.Context(), frame[0])
	must(t, err)
	for range 1 + f.IntN(20) {
		statement := f.write()
		_, err := session.ExecContext(t.Context(), statement)
		if err != nil && !strings.Contains(err.Error(), "(23000)") {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	_, err = session.ExecContext(t.Context(), frame[1])
	must(t, err)
}

// newFamily makes a random schema with some rows. CASCADE_SEED repeats a run, and "go test -count" makes more.
func newFamily(t *testing.T, server *testenv.Server) (*family, cascadeRig) {
	seed, err := strconv.ParseUint(os.Getenv("CASCADE_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	f := &family{Rand: rand.New(rand.NewPCG(seed, 0))}
	collation := oneOf(f.Rand, "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin", "utf8mb4_0900_ai_ci")
	if server.Engine == testenv.EngineMariaDB {
		collation = strings.Replace(collation, "0900", "uca1400_nopad", 1)
	}
	var script []string
	for range 6 {
		script = append(script, f.grow(collation))
	}
	t.Logf("CASCADE_SEED=%d\n%s", seed, strings.Join(script, ";\n"))
	r := newCascadeRig(t, server, config.Target{Endpoint: config.Endpoint{InFlight: oneOf(f.Rand, 1, 4)}}, script...)
	for range 15 {
		f.play(t, r.source)
	}
	return f, r
}

// expectSame ends with deletes that reach most tables, which shows the rows that the index lacks.
func (f *family) expectSame(r cascadeRig) {
	r.t.Helper()
	r.catchUp()
	for _, table := range f.tables[:2] {
		r.live("DELETE FROM " + table.name + " WHERE i_code % 2 = 0")
	}
	for _, table := range f.tables {
		r.expectSame(table.name, table.key...)
	}
}

func TestAConsumerFollowsRandomCascades(t *testing.T) {
	onMySQLAndMariaDB(t, func(t *testing.T, server *testenv.Server) {
		f, r := newFamily(t, server)
		r.start()
		r.catchUp()
		for range 3 {
			for range 20 {
				f.play(t, r.source)
			}
			r.stop()
			f.play(t, r.source)
			r.start()
		}
		f.expectSame(r)
		r.expectSentAgain()
	})
}

// The endpoint joins a pipeline that has no index yet, and gets its copies in slices.
func TestAConsumerFollowsRandomCascadesThroughCopies(t *testing.T) {
	t.Parallel()
	f, r := newFamily(t, testenv.MySQL(t))
	endpoint := r.settings.Targets[0]
	r.settings.Targets = []config.Target{{Name: "file", URL: "sqlite:" + t.TempDir() + "/copy.db"}}
	r.start()
	r.catchUp()
	r.settings.Targets = append(r.settings.Targets, endpoint)
	_, _, err := r.Apply(Application{Pipelines: []config.Pipeline{r.settings}})
	must(t, err)
	for range 4 {
		for range 12 {
			f.play(t, r.source)
		}
		request := Resync{Tables: []string{oneOf(f.Rand, f.tables...).name}, Target: oneOf(f.Rand, "file", "hook")}
		_, err := r.Resync(r.settings.Name, request)
		must(t, err)
	}
	f.expectSame(r)
}
