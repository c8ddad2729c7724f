package state

import (
	"fmt"
	"slices"
	"time"
)

// Verdict is the result of a comparison of a target with the source.
type Verdict string

// The verdicts. Substituted is that on a target which allows substitutes, holds some, and is otherwise equal.
const (
	Equal       Verdict = "equal"
	Substituted Verdict = "substituted"
	Different   Verdict = "different"
	Unknown     Verdict = "unknown"
)

// And returns the verdict on two parts, which is the worse one.
func (v Verdict) And(other Verdict) Verdict {
	order := []Verdict{Equal, Substituted, Unknown, Different}
	return order[max(slices.Index(order, v), slices.Index(order, other))]
}

// IsAsAsked reports whether the target holds what its settings ask for.
func (v Verdict) IsAsAsked() bool { return v == Equal || v == Substituted }

// Verified sums up the comparison of a target.
type Verified struct {
	Result Verdict `json:"result"`
	// Time is when it began. Each table was compared as of some later moment.
	Time time.Time `json:"time"`
	// Error says why a target, or some table of it, couldn't be compared.
	Error string `json:"error"`
	Rows  int64  `json:"rows"`
	// Differences are those that remain, besides Substitutes.
	Differences int64 `json:"differences"`
	Repaired    int64 `json:"repaired"`
	Substitutes int64 `json:"substitutes"`
}

// HasOnlySubstitutes reports whether nothing else differs, so that a repair wouldn't help.
func (v Verified) HasOnlySubstitutes() bool {
	return v.Substitutes > 0 && v.Differences == 0
}

func (v Verified) String() string {
	as := " as of " + v.Time.Format(time.RFC3339)
	switch {
	case v.Result == Unknown:
		return "couldn't be compared with the source" + as + ": " + v.Error
	case v.Result == Substituted:
		return fmt.Sprintf(`holds substitutes%s (%d), and differs in nothing else; "rowrelay verify" says where`, as, v.Substitutes)
	case v.HasOnlySubstitutes():
		return fmt.Sprintf(`different from the source%s, by substitutes (%d); "rowrelay verify" has the cure`, as, v.Substitutes)
	case v.Result == Different:
		return fmt.Sprintf(`different from the source%s (%d); "rowrelay verify --repair" mends that`, as, v.Differences)
	case v.Repaired > 0:
		return fmt.Sprintf("equal%s, after repairs (%d)", as, v.Repaired)
	}
	return "equal" + as
}
