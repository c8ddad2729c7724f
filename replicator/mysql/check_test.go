package mysql_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"rowrelay/testenv"
)

// A server ends a dump when another asks for one in the same reader's name.
func TestChecksAtOnceLeaveEachOtherAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server, "CREATE TABLE a (id INT PRIMARY KEY)")
		var checks errgroup.Group
		checks.SetLimit(8)
		for range 40 {
			source := m.source()
			checks.Go(func() error {
				_, err := source.Check(t.Context())
				return err
			})
		}
		if err := checks.Wait(); err != nil {
			t.Fatal(err)
		}
	})
}
