package config

import (
	"bytes"
	"encoding/json"

	"rowrelay/applier"
)

// SameSource reports whether two pipelines read their source with the same settings. All of a connector's properties count.
func (p Pipeline) SameSource(other Pipeline) bool {
	return sameJSON(p.Source, other.Source) && sameJSON(p.Connector, other.Connector)
}

// SameSettings takes a default that is written out for the same as one that is left out.
func (t Target) SameSettings(other Target) bool {
	t.Strict = new(t.IsStrict())
	other.Strict = new(other.IsStrict())
	return sameJSON(t, other)
}

// sameJSON compares settings as they are stored, where an empty list is the same as none.
func sameJSON[T Source | Target | *Connector](a, b T) bool {
	first, _ := json.Marshal(a) // these types can't fail
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// ForStorage returns the target without "strict": true if it gets events.
// A node of the first release, which may lead again, refuses that.
func (t Target) ForStorage() Target {
	driver, _ := t.Kind().target()
	if t.IsStrict() && driver.Takes.Has(applier.EventSettings) {
		t.Strict = nil
	}
	return t
}
