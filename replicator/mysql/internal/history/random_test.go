package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/testenv"
)

var seeds = flag.Uint64("seeds", 2, "how many runs of random DDL to make")

// sampleTypes have literals that suit them.
var sampleTypes = [][]string{
	{"TINYINT", "-128", "'5'", "1.5"}, {"INT", "0", "-7", "1e2"}, {"INT UNSIGNED", "4294967295"}, {"BIGINT", "-9223372036854775808"},
	{"SMALLINT(3) ZEROFILL", "4"}, {"DECIMAL(5,2)", "1.005", "'-3'", "-0.001"}, {"DECIMAL(12,4)", "99.5"}, {"FLOAT", "0.3", "'2e10'"},
	{"DOUBLE", "-0.1", "3"}, {"FLOAT(6,1)", "-2.26"}, {"BIT(12)", "b'101'", "300"}, {"YEAR", "1999", "'2001'"},
	{"CHAR(4)", "'a '", "''", "12"}, {"VARCHAR(4)", "'é '", "'\\0'"}, {"VARCHAR(30)", `'"\\'`}, {"VARCHAR(8) CHARSET latin1", "'ß'"},
	{"VARCHAR(8) CHARSET utf8mb3", "'名'"}, {"CHAR(3) CHARSET ucs2", "'x '"}, {"TEXT", "NULL"}, {"MEDIUMBLOB", "NULL"}, {"JSON", "NULL"},
	{"BINARY(3)", "'a'", "0x00FF"}, {"VARBINARY(6)", "x'00'", "''"}, {"ENUM('a','b')", "'b'"}, {"ENUM('a','b','c')", "'C'"},
	{"ENUM('b','a')", "'a'"}, {"SET('a','b')", "'b,a'", "''"}, {"DATE", "'1000-01-01'"}, {"TIME", "'8:30'", "0"},
	{"TIME(3)", "'-00:00:01.25'"},
	{"DATETIME", "NOW()", "'2030-5-6 7:8:9'"}, {"DATETIME(6)", "NOW(6)"}, {"TIMESTAMP", "CURRENT_TIMESTAMP", "'2001-02-03 04:05:06'"},
	{"TIMESTAMP(4)", "NOW(4)", "'2001-02-03'"},
}

// generator writes clauses for a table. The server refuses many, which does no harm.
type generator struct {
	*rand.Rand
	table *shape
}

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) column() string {
	return mydb.Quote(g.table.Columns[g.IntN(len(g.table.Columns))].Name)
}

func (g generator) name() string { return fmt.Sprint(g.one("c", "C"), g.IntN(25)) }

func (g generator) position() string { return g.one("", "", " FIRST", " AFTER "+g.column()) }

func (g generator) definition() string {
	sample := sampleTypes[g.IntN(len(sampleTypes))]
	return sample[0] + g.one("", " NULL", " NOT NULL") + g.one("", " DEFAULT "+g.one(sample[1:]...)) + g.one("", "", "", "", " UNIQUE")
}

func (g generator) parts() string {
	return "(" + g.column() + g.one("", "", "", "(2)", ", "+g.column()) + ")"
}

func (g generator) clause() string {
	index, c := "none", g.table.Columns[g.IntN(len(g.table.Columns))]
	if len(g.table.Indexes) > 0 {
		index = mydb.Quote(g.table.Indexes[g.IntN(len(g.table.Indexes))].Name)
	}
	add := "ADD " + g.name() + " " + g.definition() + g.position()
	return g.one(add, add, add, add,
		"DROP "+g.column(),
		"DROP COLUMN "+g.column(),
		"MODIFY "+g.column()+" "+g.definition()+g.position(),
		"CHANGE "+mydb.Quote(c.Name)+" "+g.name()+" "+c.Type.Native+g.one("", " NOT NULL")+g.position(),
		"MODIFY "+mydb.Quote(c.Name)+" "+c.Type.Native+g.one("", " NOT NULL")+g.position(),
		"RENAME COLUMN "+g.column()+" TO "+g.name(),
		"ALTER "+g.column()+" DROP DEFAULT",
		"ADD "+g.one("KEY ", "UNIQUE ", "UNIQUE ", "PRIMARY KEY ", "UNIQUE "+g.name())+g.parts(),
		"ADD UNIQUE "+g.parts(),
		"DROP INDEX "+index,
		"RENAME INDEX "+index+" TO "+g.name(),
		g.one("CHARSET latin1", "COLLATE utf8mb4_bin", "CONVERT TO CHARSET utf8mb4", "ALGORITHM COPY",
			"ADD KEY ((length("+g.column()+")))"),
	)
}

func TestRandomDDLMatchesTheServer(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		for seed := range *seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				r := newRig(t, server, replicator.Filter{}, "CREATE TABLE t (a INT NOT NULL, b VARCHAR(4), c DECIMAL(5,2))",
					"INSERT INTO t VALUES (1, 'x ', 2.5)")
				g, streamed := generator{Rand: rand.New(rand.NewPCG(seed, 1))}, 0
				for range 50 {
					g.table = r.shapes[key{r.db.Name, "t"}]
					clauses := []string{g.clause(), g.clause(), g.clause()}[:1+g.IntN(3)]
					// MySQL 9.6 crashes if a parallel reader finds a duplicate TIME for a new unique index.
					settings := "SET /*!90000 innodb_parallel_read_threads = 1, */ sql_mode = " + g.one("''", "'STRICT_ALL_TABLES'") +
						", time_zone = " + g.one("'+05:45'", "SYSTEM") + "; "
					stale, refusal := r.differ("t", settings+"ALTER TABLE t "+strings.Join(clauses, ", "))
					if !stale && refusal == nil {
						streamed++
					}
					if reasons := strings.Join(r.recorded.reasons, "; "); strings.Contains(reasons, "followed") {
						t.Log("read from the catalog:", clauses, reasons)
					}
					if g.IntN(8) == 0 {
						r.exec("BEGIN; INSERT IGNORE INTO t () VALUES (); DELETE FROM t LIMIT 1; INSERT IGNORE INTO t () VALUES (); COMMIT")
						r.catchUp()
						r.restart()
					}
				}
				if streamed < 5 {
					t.Errorf("only %d statements passed by streaming", streamed)
				}
			})
		}
	})
}
