package stored_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"testing"

	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
)

func TestThePositionKeepsItsFormat(t *testing.T) {
	at := stored.Position{Timeline: 2, LSN: 3, Commit: 4, Last: pgoutput.Transaction{Commit: 5, XID: 6, Micros: 7}, SlotMade: 8}
	const firstRelease = "01" + "00000002" + "0000000000000003" + "0000000000000004"
	const want = firstRelease + "0000000000000005" + "00000006" + "0000000000000007" + "0000000000000008"
	data := at.Encode()
	if got := hex.EncodeToString(data); got != want {
		t.Fatalf("got %s", got)
	}
	if got, err := stored.ParsePosition(data); got != at || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	short := stored.Position{Timeline: 2, LSN: 3, Commit: 4, Last: pgoutput.Transaction{Commit: 3}}
	if got, err := stored.ParsePosition(data[:len(firstRelease)/2]); got != short || err != nil {
		t.Errorf("the first release's gives %+v, %v", got, err)
	}
	for _, damaged := range [][]byte{nil, data[:len(data)-1], append([]byte{2}, data[1:]...)} {
		if _, err := stored.ParsePosition(damaged); !errors.Is(err, stored.ErrUnreadable) {
			t.Errorf("%x gives %v", damaged, err)
		}
	}
}

func TestMetadataNamesThePublications(t *testing.T) {
	for data, want := range map[string]string{
		`{"version":1,"slot":"s"}`:                   "[s s_inserts]",
		`{"version":1,"slot":"s","own":"o"}`:         "[o o_inserts]",
		`{"version":1,"slot":"s","publication":"p"}`: "[p]",
	} {
		meta, err := stored.ParseMetadata([]byte(data))
		if got := fmt.Sprint(meta.Publications()); got != want || err != nil {
			t.Errorf("%s: got %s, %v", data, got, err)
		}
	}
	if _, err := stored.ParseMetadata([]byte(`{"version":2}`)); !errors.Is(err, stored.ErrUnreadable) {
		t.Errorf("a later version gives %v", err)
	}
}
