package sqltarget_test

import (
	"errors"
	"regexp"
	"slices"
	"testing"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/schema"
	"rowrelay/testenv"
)

var (
	errCrash = errors.New("crash")
	// varying is what differs when a session repeats the work of the one before.
	varying = regexp.MustCompile(`fence = \d+|COMMENT = '[^']*'|'[{\d,}]+'::oid`)
	isDDL   = regexp.MustCompile(`^(CREATE|ALTER|DROP|RENAME) `)
)

// mayCommit reports whether a write is a commit, or DDL that commits.
func (r *rig) mayCommit(w *rowbatch.Write) bool {
	return w.SQL == rowbatch.Commit || r.isMySQL() && isDDL.MatchString(w.SQL)
}

// crashEverywhere ends the session after each commit, and each statement of DDL that
// commits, which it hasn't seen before. A crash anywhere else leaves what one of
// those left. Recovery is crashed like any other work.
func (r *rig) crashEverywhere() {
	seen := map[string]bool{}
	transaction := ""
	r.intercept = func(w *rowbatch.Write, send func() error) error {
		if err := send(); err != nil {
			return err
		}
		transaction += varying.ReplaceAllString(w.SQL, "")
		if !r.mayCommit(w) {
			return nil
		}
		done := transaction
		transaction = ""
		if seen[done] {
			return nil
		}
		seen[done] = true
		return errCrash
	}
}

// recover restarts the target until it has the whole log, or fails otherwise than by a crash.
func (r *rig) recover() error {
	for range 500 {
		err := r.start().Await(r.T)
		if err == nil {
			return nil
		}
		r.stop()
		if !errors.Is(err, errCrash) {
			return err
		}
	}
	return errors.New("the target starts again and again, and gets nowhere")
}

func TestExactlyOnceThroughCrashes(t *testing.T) {
	conform(t, func(r *rig) {
		r.BatchSize = 3
		r.crashEverywhere()
		postings := table(1, "postings", "n int")
		other := table(2, "other", "n int")
		r.Commit(slices.Concat([]schema.Record{beginCopy(postings)}, many(0, 4, postings, read, "%d"),
			[]schema.Record{endCopy(postings), beginCopy(other)})...)
		r.Commit(read(other, "1"), insert(postings, "4"), endCopy(other))
		r.Commit(many(5, 12, postings, insert, "%d")...)
		r.must(r.recover())
		if r.Owner.Fence == 1 {
			r.Fatal("nothing crashed")
		}
		r.has("SELECT count(*), count(DISTINCT n) FROM postings", "12|12")

		// The schema change comes after the transaction's first batches have been written.
		wider := altered(postings, "n int", "note text fill=old")
		r.Commit(append(many(12, 19, postings, insert, "%d"), define(wider), insert(wider, "19|new"))...)
		r.copy(other, "2", "2")
		r.must(r.recover())
		r.has("SELECT note, count(*), count(DISTINCT n) FROM postings GROUP BY note", "old|19|19", "new|1|1")
		r.has("SELECT n FROM other", "2", "2")
		r.tablesAre("postings", "other")
	})
}

func TestSilentServerIsNoticed(t *testing.T) {
	t.Parallel()
	var rigs []*rig // which wait at the same time
	for _, engine := range []string{onPostgres, onMySQL} {
		r := newRig(t, engine)
		proxy := testenv.NewProxy(t, r.server.Server.Addr())
		r.options.URL = r.server.URLVia(proxy.Addr())
		postings := table(1, "postings", "n int")
		r.copy(postings)
		r.catchUp()
		proxy.BlackHole(testenv.BothWays)
		r.Commit(insert(postings, "1"))
		rigs = append(rigs, r)
	}
	for _, r := range rigs {
		r.mentions(r.failure().Error(), "silent")
		r.options.URL = r.server.URL()
		r.expect("SELECT n FROM postings", "1")
	}
}

func TestCrashBeforeCommitLeavesNothing(t *testing.T) {
	conform(t, func(r *rig) {
		postings := table(1, "postings", "n int")
		r.copy(postings)
		r.catchUpAndStop()
		r.Commit(insert(postings, "1"))
		written := false
		r.intercept = func(w *rowbatch.Write, send func() error) error {
			written = written || w.Layout != nil
			if written && w.SQL == rowbatch.Commit {
				return errCrash
			}
			return send()
		}
		if err := r.failure(); !errors.Is(err, errCrash) {
			r.Fatal(err)
		}
		r.has("SELECT n FROM postings")
		r.intercept = nil
		r.expect("SELECT n FROM postings", "1")
	})
}
