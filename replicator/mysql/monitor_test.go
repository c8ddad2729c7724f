package mysql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rowrelay/testenv"
)

func TestReadReachesTheHead(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, fruit).start()
		before := m.log.LagSample().Head
		server.NewDatabase(t).Exec(t, "FLUSH BINARY LOGS", fruit)
		testenv.Eventually(t, func() error {
			seen := m.log.LagSample()
			if seen.Head == before || seen.Read != seen.Head || seen.Behind != 0 {
				return fmt.Errorf("the sample is %+v", seen)
			}
			return nil
		})
	})
}

func TestTheSpoolNeedsNoTemporaryFolder(t *testing.T) {
	m := newMirror(t, testenv.MariaDB(t), "CREATE TABLE a (n INT) ENGINE = MyISAM; INSERT INTO a VALUES (1)")
	m.options.Scratch = t.TempDir()
	t.Setenv("TMPDIR", filepath.Join(m.options.Scratch, "absent"))
	m.start().expectStreamed("a")
	left, err := os.ReadDir(m.options.Scratch)
	if err != nil || len(left) > 0 {
		t.Errorf("the scratch folder has %v, %v", left, err)
	}
}
