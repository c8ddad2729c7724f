// Package warning keeps the warnings that a source shows equal to those that it has found.
package warning

// Monitor is the part of [rowrelay/replicator.Monitor] that shows warnings.
type Monitor interface {
	Warn(key, text string)
}

// Set is a group of warnings that are all worked out together. Its zero value has shown none.
type Set struct {
	shown map[string]string
}

// Replace shows these texts under their keys, and takes back the set's other warnings.
// It tells the monitor only of what has changed, and keeps the map.
func (s *Set) Replace(monitor Monitor, warnings map[string]string) {
	for key := range s.shown {
		if _, stays := warnings[key]; !stays {
			monitor.Warn(key, "")
		}
	}
	for key, text := range warnings {
		if s.shown[key] != text {
			monitor.Warn(key, text)
		}
	}
	s.shown = warnings
}
