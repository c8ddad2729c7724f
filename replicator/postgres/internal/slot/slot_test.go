package slot

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/stored"
)

func TestOnlyTheLogsOwnSlotAtItsPositionResumes(t *testing.T) {
	at := stored.Position{LSN: 200, SlotMade: 100}
	for want, harm := range map[string]func(*Slot){
		"<nil>":                  func(*Slot) {},
		"in use by process 7":    func(s *Slot) { s.holder = "process 7" },
		"is gone":                func(s *Slot) { s.exists = false },
		"has been replaced":      func(s *Slot) { s.mark = stored.MarkPrefix + "other" },
		"max_slot_wal_keep_size": func(s *Slot) { s.invalid = true },
		"ahead of this log":      func(s *Slot) { s.confirmed = 201 },
		"gone back in time":      func(s *Slot) { s.confirmed = 99 },
	} {
		s := Slot{meta: fake.Metadata, exists: true, confirmed: 150, mark: fake.Metadata.Mark()}
		harm(&s)
		if got := fmt.Sprint(s.CheckHasPosition(at, "shop")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestASlotWithoutARecordIsLeftBehindOrHandedOver(t *testing.T) {
	absent, err := Read(t.Context(), &fake.Answers{}, fake.Metadata)
	if err != nil || absent.CheckIsOurs(false) != nil {
		t.Fatalf("a free name is refused: %v, %v", err, absent.CheckIsOurs(false))
	}
	found := Slot{meta: fake.Metadata, exists: true}
	if !errors.Is(found.CheckIsOurs(false), replicator.ErrLeftBehind) || found.CheckIsOurs(true) != nil {
		t.Errorf("without a record: %v; with one: %v", found.CheckIsOurs(false), found.CheckIsOurs(true))
	}
	handover := &replicator.Handover{TakesSlot: true}
	for _, madeByUs := range []bool{false, true} {
		if taken, err := found.IsHandedOver(handover, madeByUs, "shop"); taken == madeByUs || err != nil {
			t.Errorf("made by us: %t; taken: %t, %v", madeByUs, taken, err)
		}
	}
	handover.From.LSN = 5
	if _, err := absent.IsHandedOver(handover, false, "shop"); !errors.Is(err, replicator.ErrPositionLost) {
		t.Errorf("an offset without its slot gives %v", err)
	}
}

func TestATimelineMustForkAfterThePosition(t *testing.T) {
	const history = "1\t0/100\tno recovery target specified\n\n3\t0/300\tpromoted\n"
	for at, want := range map[stored.Position]string{
		{Timeline: 1, LSN: 0x100}: "<nil>",
		{Timeline: 1, LSN: 0x101}: "it left timeline 1 at 0/100",
		{Timeline: 2, LSN: 0x200}: "doesn't descend from timeline 2",
	} {
		if got := fmt.Sprint(checkFork(history, 4, at, "shop")); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
