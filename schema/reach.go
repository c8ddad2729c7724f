package schema

import "slices"

// Reach returns a table, and after it all that can be reached from it by steps, nearest first and each once.
// With a step from a table to those whose foreign keys refer to it, those are the tables that its cascades may change.
func Reach(from TableID, step func(TableID) []TableID) []TableID {
	reached := []TableID{from}
	for i := 0; i < len(reached); i++ {
		for _, next := range step(reached[i]) {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return reached
}
