package main

import (
	"errors"
	"log/slog"
	"testing"

	"rowrelay/testenv/damage"
	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

func TestDamageIsToldEvenIfTheLogIsDiscarded(t *testing.T) {
	t.Parallel()
	if damage.Task() != nil {
		logger := slog.New(slog.DiscardHandler)
		disk := pebbledb.Disk{Logger: logger, Fatal: exitOnFatal(logger), Cure: "the cure"}
		disk.Damaged("/wal", errors.Join(errors.New("record 7 doesn't decode"), wal.ErrFormat))
	}
	if err := damage.InChild(t, "decode").CheckStorageFailed("/wal is damaged", "record 7", "the cure"); err != nil {
		t.Fatal(err)
	}
}
