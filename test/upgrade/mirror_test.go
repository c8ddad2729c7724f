//go:build upgrade

package upgrade

import (
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

// A cron job runs `mirror --once`, and one day finds today's binary.
func TestMirrorGoesOnAfterACleanStop(t *testing.T) {
	for _, engine := range []testenv.Engine{testenv.EnginePostgres, testenv.EngineMySQL, testenv.EngineMariaDB} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			source := testenv.Shared(t, engine).NewDatabase(t)
			source.Exec(t, createWitness, "CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
			target := serverDatabase(t, engine)
			endpoint := receiver.New(t)
			node := relay.New(t)
			node.SetMirror(source.URL(), target.url, endpoint.URL(), "--once")
			runOnce := func(binary string) string {
				t.Helper()
				node.Binary = binary
				node.Start(t)
				result := node.Finish(t)
				if result.Code != 0 {
					t.Fatal(result)
				}
				return result.Stderr
			}
			if len(copiesIn(runOnce(releasedBinary(t)))) == 0 {
				t.Fatal("the log doesn't show the first copy, so it wouldn't show a second")
			}
			target.markWitness(t)

			source.Exec(t, "INSERT INTO items VALUES (2)", "ALTER TABLE items ADD extra int", "INSERT INTO items VALUES (3, 3)")
			copies := copiesIn(runOnce(todaysBinary))
			if len(copies) > 0 {
				t.Errorf("today's binary copied again: %q", copies)
			}
			target.expectEqualWithNoCopy(t, source)
			expectEachRowOnce(t, endpoint, source, "witness", "id")
			expectEachRowOnce(t, endpoint, source, "items", "id")
		})
	}
}
