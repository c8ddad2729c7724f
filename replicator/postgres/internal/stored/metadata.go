// Package stored has the formats in which a log keeps its PostgreSQL source's metadata and position.
package stored

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"rowrelay/internal/fault"
)

// Version is the format's version for the metadata, the position and the tables' notes.
const Version = 1

// ErrUnreadable is the error for any of those that can't be parsed.
var ErrUnreadable = fault.Setup(errors.New("the log's record of its PostgreSQL source is damaged, or from a later release"),
	"run the release of rowrelay that wrote it")

// Metadata names what a log has in its source. It is stored, as JSON, before any of that is made.
type Metadata struct {
	Version  int    `json:"version"`
	Log      string `json:"log"`
	Identity string `json:"identity"`
	Slot     string `json:"slot"`
	// Publication is the DBA's, or empty if rowrelay keeps its own.
	Publication string `json:"publication,omitempty"`
	// Own is the name of rowrelay's own, if that isn't the slot's.
	Own string `json:"own,omitempty"`
	// Taken says that another reader made the slot.
	Taken bool `json:"taken,omitempty"`
}

// ParseMetadata returns the zero value with its error.
func ParseMetadata(data []byte) (Metadata, error) {
	var m Metadata
	if json.Unmarshal(data, &m) != nil || m.Version != Version {
		return Metadata{}, ErrUnreadable
	}
	return m, nil
}

// OwnsPublications reports whether rowrelay keeps the publications, and no DBA.
func (m Metadata) OwnsPublications() bool { return m.Publication == "" }

// AllOperations names rowrelay's publication for tables with a replica identity.
func (m Metadata) AllOperations() string { return cmp.Or(m.Own, m.Slot) }

// InsertsOnly names its publication for the other tables.
func (m Metadata) InsertsOnly() string { return fmt.Sprintf("%.55s_inserts", m.AllOperations()) }

// Publications names those that the stream reads.
func (m Metadata) Publications() []string {
	if m.OwnsPublications() {
		return []string{m.AllOperations(), m.InsertsOnly()}
	}
	return []string{m.Publication}
}

// MarkPrefix starts the mark of any log.
const MarkPrefix = "rowrelay "

// Mark is the comment on a log's publications, and starts the application_name of its connections.
func (m Metadata) Mark() string { return MarkPrefix + m.Log }

// IsMark reports whether a comment or an application_name is that of some log.
func IsMark(text string) bool { return strings.HasPrefix(text, MarkPrefix) }
