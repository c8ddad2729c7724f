package sqltarget_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
)

func TestIdleSessionNoticesWhatIsLost(t *testing.T) {
	t.Parallel()
	items := table(1, "items", "id int key")
	var checks []func() // the sessions wait at the same time
	for _, engine := range append([]string{onSQLite}, servers...) {
		for _, loss := range []string{"UPDATE _rowrelay_checkpoints SET seq = 1", "DROP TABLE _rowrelay_checkpoints", "DROP TABLE items"} {
			r := newRig(t, engine)
			r.copy(items, "1")
			r.catchUp()
			r.exec(loss)
			if loss == "DROP TABLE items" {
				checks = append(checks, func() { r.needsCopy(items) })
			} else {
				checks = append(checks, func() { r.mentions(r.failure().Error(), "restored") })
			}
		}
	}
	for _, check := range checks {
		check()
	}
}

// backedUp returns a SQLite rig at record 6, with its file's path and that of a backup from record 4.
func backedUp(t *testing.T) (r *rig, path, backup string) {
	r = newRig(t, onSQLite)
	path = strings.TrimPrefix(r.options.URL, "sqlite:")
	items := table(1, "items", "id int key")
	r.copy(items, "1")
	r.catchUp()
	r.exec("VACUUM INTO '" + path + ".backup'")
	r.must(r.db.Close())
	r.Commit(insert(items, "2"))
	r.catchUp()
	return r, path, path + ".backup"
}

func (r *rig) reopen(path string) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	r.must(err)
	r.Cleanup(func() { _ = db.Close() })
	r.db = db
}

func TestReplacedFileGetsNothingOfTheOldOne(t *testing.T) {
	t.Parallel()
	r, path, backup := backedUp(t)
	r.must(os.Rename(backup, path))
	r.stands("at 4, missing [], staged []")
	r.mentions(r.failure().Error(), "replaced")
	r.reopen(path)
	r.has("SELECT id FROM items", "1")
	r.expect("SELECT id FROM items", "1", "2")
}

func TestDeletedFileIsNotDeliveredTo(t *testing.T) {
	t.Parallel()
	r, path, _ := backedUp(t)
	r.must(os.Remove(path))
	r.Commit()
	r.mentions(r.failure().Error(), "deleted")
	r.mentions(fmt.Sprint("at ", r.Delivered()), "at 6")
	r.stands("no checkpoint")
}

func TestOverwrittenFileIsNoticed(t *testing.T) {
	t.Parallel()
	r, path, backup := backedUp(t)
	testenv.Eventually(t, func() error {
		journal, err := os.Stat(path + "-wal")
		if err == nil && journal.Size() > 0 {
			return errors.New("the write-ahead log isn't empty")
		}
		return err
	})
	data, err := os.ReadFile(backup)
	r.must(err)
	before, err := os.Stat(path)
	r.must(err)
	r.must(os.WriteFile(path, data, 0o600))
	// As if it came within the same tick of the clock as the session's own last write.
	r.must(os.Chtimes(path, time.Time{}, before.ModTime()))
	r.mentions(r.failure().Error(), "restored")
	r.reopen(path)
	r.expect("SELECT id FROM items", "1", "2")
}
