package check

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/schema"
)

func TestEachFindingHasACureAndEachStatementIsGivenOnce(t *testing.T) {
	const grant = "have a DBA run: GRANT ALL"
	result := newResult("shop", "db", "")
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("refused")}
	result.add(errors.Join(
		fault.Setup(errors.New("no a"), grant),
		errors.Join(fault.Setup(errors.New("no b"), grant), refused, refused),
	))
	result.addUnlessExplained(errors.New("it follows from those"))
	want := []string{
		"no a; " + grant,
		"no b; the cure is as above",
		"dial tcp: refused; start the server, or check the host and the port in the URL",
	}
	if !slices.Equal(result.Errors, want) {
		t.Fatalf("the errors are %q", result.Errors)
	}
}

// sampler has as many rows in each table as its id says, and takes a millisecond for a row.
type sampler struct{}

func (sampler) Read(_ context.Context, table *schema.Table, from *replicator.Cursor, limit int, emit func(schema.Row) error) error {
	for ; limit > 0 && from.Offset < int64(table.ID); limit-- {
		time.Sleep(time.Millisecond)
		from.Offset++
		if err := emit(schema.Row{}.AppendData([]byte("1"))); err != nil {
			return err
		}
	}
	from.Done = from.Offset == int64(table.ID)
	return nil
}

func (sampler) Close() {}

func TestASampleSharesItsTimeAndAScanReadsAll(t *testing.T) {
	report := replicator.Report{
		Tables:      []*schema.Table{{ID: 40_000}, {ID: 10}},
		OpenSampler: func(context.Context) (replicator.Sampler, error) { return sampler{}, nil },
	}
	synctest.Test(t, func(t *testing.T) {
		sampled := newResult("shop", "", "")
		start := time.Now()
		checkRows(t.Context(), report, false, &sampled, nil)
		if got := *sampled.Sample; got.Partial != 1 || got.Rows >= 40_000 || time.Since(start) > sampleTime {
			t.Errorf("after %s the sample is %+v", time.Since(start), got)
		}
		scanned := newResult("shop", "", "")
		checkRows(t.Context(), report, true, &scanned, nil)
		if got := *scanned.Sample; got.Partial != 0 || got.Rows != 40_010 {
			t.Errorf("the scan is %+v", got)
		}
	})
}
