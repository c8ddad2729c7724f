//go:build chaos

package chaos

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rowrelay/testenv"
)

// constrainedTables are the source's, and those of a target that has the user's own tables.
const constrainedTables = `
	CREATE TABLE parents (id int PRIMARY KEY, n int NOT NULL UNIQUE, note text);
	CREATE TABLE children (id int PRIMARY KEY, n int, note text, parent int NOT NULL, FOREIGN KEY (parent) REFERENCES parents (id));
	CREATE TABLE items (id int PRIMARY KEY, n int, note text)`

// Ordinary writes leave the items below firstBusyItem to the faults.
const firstBusyItem = 10

type digest [sha256.Size]byte

func digestOf(c contents, names ...string) digest { return sha256.Sum256([]byte(c.coreText(names...))) }

// version is one value of one row. Every write puts its tick in the note, so none comes twice.
type version struct{ table, id, note string }

// shop is a source with one writer, which reads it back after each commit and so knows every state that it had.
type shop struct {
	*testenv.Database

	mu     sync.Mutex
	random *rand.Rand
	busy   bool
	// tick numbers the writes. It goes on through a restore.
	tick   int
	tables []string
	recent span
	// firstSeen has the tick of each state of the core, and of each state of each core table.
	firstSeen map[digest]int
	// written has the tick of each version that the endpoint has yet to be checked for.
	written map[version]int
}

func newShop(db *testenv.Database, random *rand.Rand) (*shop, error) {
	s := &shop{Database: db, random: random, firstSeen: map[digest]int{}, written: map[version]int{}}
	setup := constrainedTables + `;
		CREATE TABLE journal (id int NOT NULL, n int, note text);
		INSERT INTO parents VALUES (1, 0, 't0');
		INSERT INTO items VALUES (1, 0, 't0'), (2, 0, 't0'), (3, 0, 't0'), (4, 0, 't0')`
	if s.isPostgres() {
		setup += "; ALTER TABLE journal REPLICA IDENTITY FULL"
	}
	return s, s.alter(setup)
}

func (s *shop) isPostgres() bool { return s.Server.Engine == testenv.EnginePostgres }

// inSchema is a condition on the views of information_schema.
func (s *shop) inSchema() string {
	if s.isPostgres() {
		return "table_schema = current_schema()"
	}
	return "table_schema = database()"
}

// alter runs statements that may change the schema.
func (s *shop) alter(statements ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Run(statements...); err != nil {
		return err
	}
	tables, err := testenv.QueryRows(s.DB, "SELECT table_name FROM information_schema.tables WHERE "+s.inSchema()+" ORDER BY 1")
	if err != nil {
		return err
	}
	s.tables = tables
	return s.record()
}

// reconnect follows a restart of the server, which may have other contents now.
func (s *shop) reconnect() error {
	s.DB.SetMaxIdleConns(0)
	s.DB.SetMaxIdleConns(2)
	return s.alter()
}

func (s *shop) record() error {
	state, err := readTables(context.Background(), s.DB, s.tables)
	if err != nil {
		return err
	}
	digests := []digest{digestOf(state, coreTables...)}
	for _, name := range coreTables {
		digests = append(digests, digestOf(state, name))
		for id, r := range state[name] {
			if len(s.recent) > 0 && s.head()[name][id]["note"] != r["note"] {
				s.written[version{name, id, r["note"]}] = s.tick
			}
		}
	}
	for _, d := range digests {
		if _, seen := s.firstSeen[d]; !seen {
			s.firstSeen[d] = s.tick
		}
	}
	s.recent = append(s.recent, state)
	return nil
}

func (s *shop) head() contents { return s.recent[len(s.recent)-1] }

// now is the source's present state.
func (s *shop) now() contents {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head()
}

// mark starts a new span at the present state, and returns its tick.
func (s *shop) mark() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = span{s.head()}
	return s.tick
}

func (s *shop) sinceMark() span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.recent)
}

// tickOf says when the source first had these core tables as they are in a target.
func (s *shop) tickOf(target contents, names ...string) (tick int, had bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tick, had = s.firstSeen[digestOf(target, names...)]
	return tick, had
}

// takeWritten returns the versions up to a tick, once.
func (s *shop) takeWritten(until int) (versions []version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for v, tick := range s.written {
		if tick <= until {
			versions = append(versions, v)
			delete(s.written, v)
		}
	}
	return versions
}

// setBusy starts or stops the background writes. No write is under way when it returns.
func (s *shop) setBusy(busy bool) (was bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was = s.busy
	s.busy = busy
	return was
}

func (s *shop) writeIfBusy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.busy {
		return nil
	}
	return s.commit(nil)
}

// write commits one ordinary transaction, with more statements in its middle. In them, @ stands for the tick.
func (s *shop) write(more ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commit(more)
}

func (s *shop) commit(more []string) error {
	s.tick++
	begin := []string{"BEGIN", "UPDATE parents SET note = 't@' WHERE id = 1"}
	statements := slices.Concat(begin, s.familyWrites(), more, s.itemWrites(), s.otherWrites(), []string{"COMMIT"})
	script := strings.ReplaceAll(strings.Join(statements, "; "), "@", strconv.Itoa(s.tick))
	if _, err := s.DB.Exec(script); err != nil {
		return fmt.Errorf("write to the source: %w, in: %.500s", err, script)
	}
	return s.record()
}

// familyWrites break a unique key or a foreign key if they are applied in another order.
func (s *shop) familyWrites() []string {
	parents := s.head()["parents"]
	id := strconv.Itoa(2 + s.random.IntN(10))
	other := strconv.Itoa(2 + s.random.IntN(10))
	switch {
	case parents[id] == nil:
		return []string{
			"INSERT INTO parents VALUES (" + id + ", @, 't@')",
			"INSERT INTO children VALUES (" + id + ", @, 't@', " + id + ")",
		}
	case parents[other] == nil || other == id:
		return []string{"DELETE FROM children WHERE id = " + id, "DELETE FROM parents WHERE id = " + id}
	default:
		return []string{
			"UPDATE parents SET n = @, note = 't@' WHERE id = " + id,
			"UPDATE parents SET n = " + parents[id]["n"] + ", note = 't@' WHERE id = " + other,
		}
	}
}

func (s *shop) itemWrites() []string {
	items := s.head()["items"]
	id := strconv.Itoa(firstBusyItem + s.random.IntN(20))
	other := strconv.Itoa(firstBusyItem + s.random.IntN(20))
	switch {
	case items[id] == nil:
		return []string{"INSERT INTO items (id, n, note) VALUES (" + id + ", @, 't@')"}
	case s.random.IntN(3) == 0:
		return []string{"DELETE FROM items WHERE id = " + id}
	case items[other] == nil:
		return []string{"UPDATE items SET id = " + other + ", note = 't@' WHERE id = " + id}
	}
	set := "n = @, note = 't@'"
	for _, column := range s.head().addedColumns() {
		set += ", " + column + " = @"
	}
	return []string{"UPDATE items SET " + set + " WHERE id = " + id}
}

func (s *shop) otherWrites() []string {
	statements := []string{"INSERT INTO journal VALUES (@, @, 't@')", "DELETE FROM journal WHERE id < @ - 8"}
	for _, name := range s.head().addedTables() {
		statements = append(statements, "UPDATE "+name+" SET note = 't@' WHERE id = 1")
	}
	return statements
}

// addedColumns are those that schema changes have given to items.
func (c contents) addedColumns() []string {
	return without(slices.Sorted(maps.Keys(c["items"]["1"])), coreColumns)
}

func (c contents) addedTables() []string { return without(slices.Sorted(maps.Keys(c)), coreTables) }

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
