package position_test

import (
	"errors"
	"testing"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/position"
)

const (
	fixedPart = "\x01\x05" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x02\x00\x00\x00\x03\x00\x00\x00\x04\x00\x00\x00\x05\x00\x00\x00" +
		"\x06\x00\x00\x00\x00\x00\x00\x00\x03\x00b.1" + "\x07\x00\x00\x00\x00\x00\x00\x00\x03\x00b.2"
	stored = fixedPart + "0-2-9"
)

func TestTheStoredFormStays(t *testing.T) {
	p, err := position.Parse([]byte(stored))
	want := position.Position{
		Place:  binlog.Place{Point: binlog.Point{File: "b.1", Offset: 6}, Created: 3, Anchor: 4, Sum: 5},
		Server: 1, ServerID: 2, MariaDB: true, ByGTID: true, GTIDs: p.GTIDs, ScanHead: binlog.Point{File: "b.2", Offset: 7},
	}
	if err != nil || p != want {
		t.Fatalf("got %+v, %v", p, err)
	}
	buffer := p.Append(nil)
	if string(buffer) != stored {
		t.Errorf("it is written as %q", buffer)
	}
	if n := testing.AllocsPerRun(10, func() { buffer = p.Append(buffer[:0]) }); n > 0 {
		t.Errorf("writing it takes %v allocations", n)
	}
}

func TestOtherFormsAreRefused(t *testing.T) {
	others := []string{"\x02" + stored[1:], fixedPart + "no GTIDs"}
	for size := range len(fixedPart) {
		others = append(others, stored[:size])
	}
	for _, other := range others {
		if _, err := position.Parse([]byte(other)); !errors.Is(err, position.ErrFormat) {
			t.Errorf("%q gave %v", other, err)
		}
	}
}
