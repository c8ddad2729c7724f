package history

import (
	"fmt"
	"testing"

	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func newAuthor(t *testing.T, engine testenv.Engine, seed uint64) *Author {
	t.Helper()
	a, err := New(testenv.Shared(t, engine).NewDatabase(t), seed)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// A value that the source refuses would silently drop out of every history.
func TestSourceTakesEveryValue(t *testing.T) {
	for _, engine := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			a := newAuthor(t, engine, 1)
			for i, kind := range a.types {
				script := fmt.Sprintf("CREATE TEMPORARY TABLE t%d (c %s)", i, kind.sql)
				for _, value := range kind.values {
					script += fmt.Sprintf("; INSERT INTO t%d VALUES (%s)", i, value)
				}
				if err := a.db.Run(a.prelude, script); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestSeedFixesAHistoryThatTheSourceMostlyAccepts(t *testing.T) {
	for _, engine := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			first := newAuthor(t, engine, 1)
			second := newAuthor(t, engine, 1)
			for _, a := range []*Author{first, second} {
				a.CreateTable()
				for range 40 {
					a.Write()
					a.Alter()
				}
			}
			if first.Accepted != second.Accepted || first.serial != second.serial {
				t.Errorf("the histories differ:\n%s\n\n%s", first.Log(), second.Log())
			}
			if first.Refused*4 > first.Accepted {
				t.Errorf("%d refused, %d accepted:\n%s", first.Refused, first.Accepted, first.Log())
			}
		})
	}
}
