package failure

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func TestBlameMarksOnlyFaultsAndOnlyOnce(t *testing.T) {
	outage := errors.New("no answer")
	leftBehind := fault.Setup(fmt.Errorf("it was %w", applier.ErrLeftBehind), "")
	for _, err := range []error{nil, outage, leftBehind, NeedsCopy(TableGone, 1)} {
		if _, blamed := errors.AsType[*applier.TableError](Blame(1, err)); blamed {
			t.Errorf("a table is blamed for %v", err)
		}
	}
	blamed, is := errors.AsType[*applier.TableError](Blame(2, Blame(1, fault.Refused(outage, "wait"))))
	if !is || blamed.Table != 1 {
		t.Errorf("want the first table blamed, got %#v", blamed)
	}
}

func TestChangedInTargetAsksForOneCopy(t *testing.T) {
	err := ChangedInTarget(&schema.Table{ID: 3}, errors.New("no such\n\tfunction"))
	needs, is := errors.AsType[*applier.NeedsCopy](err)
	if !is || !strings.HasSuffix(needs.Reason, ": no such function") || fault.Of(needs.Else) == nil {
		t.Errorf("want a copy with its reason on one line, and then a fault, got %#v", err)
	}
}
