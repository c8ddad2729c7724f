package triggers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
)

// reason is why triggers keep tables from getting the source's values. It is a format for their names.
type reason string

const (
	runsAgain = "triggers that have run at the source would run again in the target (%s)"

	cantBeTurnedOff reason = runsAgain + ", which can't turn them off"
	namedAlike      reason = cantBeTurnedOff + " (for lack of the TRIGGER privilege, only the names in the two databases were compared)"
	roleNotGranted  reason = runsAgain + ", where this user may not set session_replication_role"
	firesForReplica reason = runsAgain + ", where they are enabled for replicas"

	asReplica = "where the source has triggers too, rows are written with session_replication_role = replica, which would turn off "

	wouldBeSilenced reason = asReplica + "triggers that only the target has (%s)"
	keyWouldBeOff   reason = asReplica + "foreign keys of tables that aren't mirrored (%s), unless a superuser keeps them on"

	hiddenOnBothSides reason = "a trigger that has run at the source may run again in tables that rowrelay didn't make (%s), " +
		"since neither the source's user nor the target's may list triggers"
)

// maxNamed is how many subjects a reason names. The cure has all.
const maxNamed = 5

type objection struct {
	reason        reason
	subject, cure string
}

type objections []objection

func (all *objections) add(why reason, subject, cure string) {
	*all = append(*all, objection{why, subject, cure})
}

// fault returns one fault for all objections, or nil if there is none.
func (all objections) fault() error {
	if len(all) == 0 {
		return nil
	}
	var reasons []reason
	var cures []string
	subjects := map[reason][]string{}
	for _, o := range all {
		reasons = appendNew(reasons, o.reason)
		cures = appendNew(cures, o.cure)
		subjects[o.reason] = appendNew(subjects[o.reason], o.subject)
	}
	causes := make([]string, len(reasons))
	for i, why := range reasons {
		causes[i] = fmt.Sprintf(string(why), sqltext.ListSome(subjects[why], maxNamed))
	}
	return fault.Setup(errors.New(strings.Join(causes, "; ")), "in the target, run: "+strings.Join(cures, "; "))
}

func appendNew[T comparable](all []T, one T) []T {
	if slices.Contains(all, one) {
		return all
	}
	return append(all, one)
}
