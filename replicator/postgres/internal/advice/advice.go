// Package advice words the cures that several parts of the PostgreSQL source give: a resync, or a change of a setting.
package advice

import (
	"fmt"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
)

// Resync is the cure for a position that is lost.
func Resync(pipeline string) string {
	return "run `rowrelay resync " + pipeline + "` to copy everything again"
}

// Lost returns a fault that is a [replicator.ErrPositionLost].
func Lost(cause error, cure string) error {
	return fault.Setup(classified{cause, replicator.ErrPositionLost}, cure)
}

// LostPublication returns the fault of a publication that the stream needs, and that is gone.
func LostPublication(name, pipeline string) error {
	return Lost(fmt.Errorf("the publication %s was dropped, so the changes since then can't be read", name), Resync(pipeline))
}

// WentBack returns a fault that is a [replicator.ErrWentBack]. The sign is what shows it.
func WentBack(sign, pipeline string) error {
	cause := fmt.Errorf("the source has gone back in time, as after a restore, and doesn't have the history that was mirrored: %s", sign)
	return fault.Setup(classified{cause, replicator.ErrWentBack}, Resync(pipeline))
}

// classified adds one of the contract's errors to a chain, without its text.
type classified struct {
	error
	class error
}

func (e classified) Unwrap() error { return e.class }

// Some joins the first ten items of a list, and counts the rest.
func Some(items []string, separator string) string {
	const most = 10
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

// Distinct leaves out the items that came before.
func Distinct(items []string) []string {
	var kept []string
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}
