// Package history gives a source a random past: tables, values at the edges of each type, writes and
// schema changes. One seed always gives the same statements on the same server version.
package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"rowrelay/testenv"
)

// Author writes to one source, and keeps a model of its tables.
type Author struct {
	db       *testenv.Database
	postgres bool
	random   *rand.Rand
	types    []columnType
	prelude  string // opens every session
	tables   []*table
	dropped  []string // names that are free again
	serial   int
	log      []string

	// Accepted and Refused count scripts. A random one may break a constraint, or not fit a new type.
	Accepted, Refused int
}

// Every table has two integer columns besides its random ones, so that any statement can find rows:
// id, which is unique if it is the key, and tag, which is between 0 and tags-1.
type table struct {
	name    string
	columns []column // without id and tag
	key     []string // quoted
	// parent is the table that the further column ref refers to, if any.
	parent *table
	// partitions has the name of each tag's, if the table is partitioned.
	partitions []string
}

type column struct {
	name string // quoted
	columnType
}

const tags = 5

// New prepares an empty database for a history.
func New(db *testenv.Database, seed uint64) (*Author, error) {
	a := &Author{db: db, postgres: db.Server.Engine == testenv.EnginePostgres, random: rand.New(rand.NewPCG(seed, 0))}
	if !a.postgres {
		// This mode still refuses what doesn't fit, but lets zero dates in.
		a.types = mysqlTypes
		a.prelude = "SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00'"
		return a, nil
	}
	a.types = postgresTypes
	a.prelude = "SET TimeZone = 'UTC'"
	a.log = append(a.log, postgresUserTypes+";")
	return a, db.Run(postgresUserTypes)
}

// Note adds a comment to the log.
func (a *Author) Note(text string) { a.log = append(a.log, "-- "+text) }

// Log is the history so far, as SQL.
func (a *Author) Log() string { return a.prelude + ";\n" + strings.Join(a.log, "\n") }

// try runs statements on one session, and reports whether the source took them all.
func (a *Author) try(statements ...string) bool {
	script := strings.Join(statements, ";\n")
	if err := a.db.Run(a.prelude, script); err != nil {
		a.Refused++
		reason, _, _ := strings.Cut(err.Error(), "\n")
		a.Note(fmt.Sprintf("refused (%.200s): %s", reason, strings.ReplaceAll(script, "\n", " ")))
		return false
	}
	a.Accepted++
	a.log = append(a.log, script+";")
	return true
}

func pick[T any](a *Author, from []T) T { return from[a.random.IntN(len(from))] }

func (a *Author) oneIn(n int) bool { return a.random.IntN(n) == 0 }

func (a *Author) next() int {
	a.serial++
	return a.serial
}

// newName is a quoted name, which is sometimes one that breaks careless SQL.
func (a *Author) newName(prefix string) string {
	name := fmt.Sprint(prefix, a.next())
	if a.oneIn(4) {
		name += pick(a, []string{" Order", `"q`, "`b", "'s", "_größe", "名前", "?", "%s", "$1"})
	}
	return a.quote(name)
}

func unquote(name string) string {
	quote := name[:1]
	if quote != "`" && quote != `"` {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
}

func (a *Author) quote(name string) string {
	quote := "`"
	if a.postgres {
		quote = `"`
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

func (a *Author) value(t *table, c column) string {
	if !slices.Contains(t.key, c.name) && a.oneIn(6) {
		return "NULL"
	}
	return pick(a, c.values)
}
