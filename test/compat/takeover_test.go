package compat

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

// load inserts rows that count from 1, until it is stopped.
type load struct {
	*testenv.Database
	last atomic.Int64
	stop func()
}

const createCounted = "CREATE TABLE counted (id int PRIMARY KEY); INSERT INTO counted VALUES (0)"

func startLoad(t *testing.T, db *testenv.Database) *load {
	l := &load{Database: db}
	stopped := make(chan struct{})
	var writing sync.WaitGroup
	l.stop = sync.OnceFunc(func() {
		close(stopped)
		writing.Wait()
	})
	t.Cleanup(l.stop)
	writing.Go(func() {
		pace := time.Tick(2 * time.Millisecond)
		for {
			select {
			case <-stopped:
				return
			case <-pace:
			}
			if _, err := db.DB.Exec(fmt.Sprintf("INSERT INTO counted VALUES (%d), (%d)", l.last.Load()+1, l.last.Load()+2)); err != nil {
				t.Error(err)
				return
			}
			l.last.Add(2)
		}
	})
	return l
}

// awaitMore returns once the load has written some more.
func (l *load) awaitMore(t *testing.T) {
	goal := l.last.Load() + 100
	testenv.Eventually(t, func() error {
		if l.last.Load() < goal {
			return fmt.Errorf("the load is at %d of %d", l.last.Load(), goal)
		}
		return nil
	})
}

var countedEvent = regexp.MustCompile(`"after":\{"id":(\d+)\}.*"op":"(.)"`)

// expectNoGap waits until the events have every row from first on, with each one's first delivery in order,
// and at most so many copied rows.
func (l *load) expectNoGap(t *testing.T, first int64, copied int, events func() ([]string, error)) {
	t.Helper()
	goal := l.last.Load()
	testenv.Eventually(t, func() error {
		all, err := events()
		next := first
		reads := 0
		for _, event := range all {
			found := countedEvent.FindStringSubmatch(event)
			if found == nil {
				continue
			}
			reads += strings.Count(found[2], "r")
			if reads > copied {
				return testenv.Abort(fmt.Errorf("the table was copied again: %s", found[0]))
			}
			id, _ := strconv.ParseInt(found[1], 10, 64) // the pattern has matched digits
			if id > next {
				return testenv.Abort(fmt.Errorf("row %d came before row %d", id, next))
			}
			if id == next {
				next++
			}
		}
		if next <= goal {
			return fmt.Errorf("%d of %d rows have come: %w", next, goal, err)
		}
		return nil
	})
}

func valuesOf(reader *topics.Reader, prefix string) func() ([]string, error) {
	return func() (values []string, err error) {
		records, err := reader.All(prefix)
		for _, r := range records {
			values = append(values, string(r.Value))
		}
		return values, err
	}
}

// takeOver moves a stopped connector, with any offsets, to a worker.
func takeOver(t *testing.T, worker rest.Worker, name string, config rest.Config, offsets string) {
	worker.Must(t, "POST /connectors", fmt.Sprintf(`{"name":%q,"initial_state":"STOPPED","config":%s}`, name, config))
	if offsets != "" {
		worker.Must(t, "PATCH /connectors/"+name+"/offsets", offsets)
	}
	worker.Must(t, "PUT /connectors/"+name+"/resume", "")
}

// TestTakeOverFromWhatDebeziumLeaves makes the slot and the offset by hand. TestBesideDebezium has the real ones.
func TestTakeOverFromWhatDebeziumLeaves(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testenv.Shared(t, engine).NewDatabase(t)
			broker := topics.Fake(t).ListenAddrs()[0]
			offsets := ""
			db.Exec(t, createCounted, "CREATE TABLE unpublished (id int PRIMARY KEY)")
			if engine == testenv.EnginePostgres {
				db.Exec(t, "CREATE PUBLICATION dbz_publication FOR TABLE counted",
					"SELECT pg_create_logical_replication_slot('left', 'pgoutput')")
			} else {
				files := db.Rows(t, "SHOW BINARY LOGS")
				end := strings.Split(files[len(files)-1], "|")
				const format = `{"offsets":[{"partition":{"server":"left"},"offset":{"file":%q,"pos":%s,"row":1,"server_id":1}}]}`
				offsets = fmt.Sprintf(format, end[0], end[1])
			}
			l := startLoad(t, db)
			l.awaitMore(t)
			worker, node := startWorker(t, broker)
			takeOver(t, worker, "left", rest.For(db, "left").With("publication.autocreate.mode=filtered"), offsets)
			worker.Await(t, "/connectors/left/topics", "counted")
			node.Kill()
			node.Start(t)
			l.awaitMore(t)
			l.stop()
			l.expectNoGap(t, 1, 0, valuesOf(topics.NewReader(t, broker), "left."))
			db.Exec(t, "INSERT INTO unpublished VALUES (1)")
			worker.Await(t, "/connectors/left/topics", "unpublished")
		})
	}
}
