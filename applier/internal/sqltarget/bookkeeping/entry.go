package bookkeeping

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// CopyState is how far a table's latest copy has come.
type CopyState string

// The states.
const (
	// Complete says that the table which readers see has the whole copy.
	Complete CopyState = ""
	// Running says that the copy's rows are still arriving.
	Running CopyState = "running"
	// Ended says that staging has them all, and is to be merged.
	Ended CopyState = "ended"
)

// Entry is what the target stores about a table.
type Entry struct {
	// Identity identifies the table which holds the rows. It comes first, so that it can be read without the definition.
	// It is zero if an earlier release wrote the entry, and during the session's own DDL: the table found next is then taken.
	Identity catalog.Identity `json:"incarnation,omitzero"`

	ID schema.TableID `json:"id"`
	// Definition is the last one applied.
	Definition *schema.Table `json:"definition"`
	// OldDefinition is the definition that the visible table still has, while only staging has Definition. Otherwise it is nil.
	OldDefinition *schema.Table `json:"shape,omitempty"`
	// Name is the table's name here, and Wanted what the options called it then.
	Name   schema.Name `json:"name"`
	Wanted schema.Name `json:"wanted"`
	// Displaced says that the table has a spare name, since it has made way for another.
	Displaced bool `json:"parked,omitempty"`

	// Made says that rowrelay made the table. Shared says that it has rows of others.
	Made    bool `json:"made,omitempty"`
	Shared  bool `json:"shared,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// Marked says that rowrelay gave the table the [catalog.Mark], which earlier releases didn't.
	Marked bool `json:"marked,omitempty"`
	// ByValue says that no column of the user's has a value's text in place of the value, as earlier releases wrote some.
	ByValue bool `json:"by_value,omitempty"`

	Copy   CopyState `json:"copy,omitempty"`
	Staged bool      `json:"staged,omitempty"`
	// Filled says that some copy has reached the visible table whole.
	Filled bool `json:"filled,omitempty"`
	// Begun is the last CopyBegin, and BegunAfter the Commit before it.
	Begun      schema.Position `json:"begun"`
	BegunAfter uint64          `json:"begun_after"`
	// Checked has the table's requirements as they were when the staged copy began. Its values have met them.
	Checked layout.Requirements `json:"checked,omitempty"`
	// Pairings are the sets of columns that may tell which new row an old one has become, in a merge that
	// changes the key. They are stored, since DDL that commits may spread such a merge over sessions.
	Pairings [][]schema.ColumnID `json:"pairings,omitempty"`

	// Only says that tables which inherit from it are mirrored too, so that their rows don't count as its own.
	Only bool `json:"only,omitempty"`
	// Triggers are as they were when the table was last written.
	Triggers TriggerSplit `json:"triggers,omitzero"`
	// TooWide says that the server has refused the table's width, so that its next copy gets a pack.
	TooWide bool `json:"too_wide,omitempty"`
	// Indexes are those that rowrelay has made, or has given up on.
	Indexes []schema.Index `json:"indexes,omitempty"`
	// FormerTypes are the user-defined types that only earlier definitions needed.
	FormerTypes []schema.Name `json:"former_types,omitempty"`
	// PendingDDL are statements that must run before any row is written.
	PendingDDL []string `json:"owed,omitempty"`
	// Gone deletes the entry.
	Gone bool `json:"gone,omitempty"`
}

// Visible returns the definition of the table that readers see.
func (e *Entry) Visible() *schema.Table { return cmp.Or(e.OldDefinition, e.Definition) }

// IsIncomplete reports whether readers don't yet find the latest copy, whole, under the table's name.
func (e *Entry) IsIncomplete() bool {
	return !e.Dropped && !e.Gone && (e.Copy != Complete || e.Displaced)
}

// TypesEver returns the user-defined types that a table needs or has needed. The target keeps them when the source drops them.
func (e *Entry) TypesEver(types typemap.Target) []schema.Name {
	return slices.Concat(e.FormerTypes, types.TypeNames(e.Definition))
}

// Warner shows warnings in the status.
type Warner interface {
	Warn(key, text string)
}

// Warn shows a warning about the table, in place of any of the same kind. An empty text takes it back.
func (e *Entry) Warn(feed Warner, kind, text string) {
	if text != "" {
		text = fmt.Sprintf("table %s: %s", e.Definition.Name, text)
	}
	feed.Warn(fmt.Sprintf("%s/%d", kind, e.ID), text)
}

// TriggerSplit says which of a table's triggers the source has too. It is stored for when the source can't be asked.
type TriggerSplit struct {
	Shared []schema.Trigger `json:"shared,omitempty"`
	Own    []schema.Trigger `json:"own,omitempty"`
	// Unseen says that the target hides its triggers, and had none with the name of one of the source's.
	Unseen bool `json:"unseen,omitempty"`
}

// Intent is stored with the checkpoint before DDL that commits. If the witness's fingerprint is no
// longer the same, the DDL ran, and the entries hold.
type Intent struct {
	Witness     schema.Name `json:"witness"`
	Fingerprint string      `json:"fingerprint"`
	Entries     []Entry     `json:"entries"`
}

// OwnerInfo says whose a table is, or was. It is the state of a [Row] that is no entry.
type OwnerInfo struct {
	Pipeline string `json:"pipeline"`
	Log      string `json:"log"`
	Target   string `json:"target"`
	Home     string `json:"home"`
	// Entry is the last one of a table that was given up. Columns are what it had
	// then, if rowrelay made it without the [catalog.Mark].
	Entry   *Entry             `json:"entry,omitempty"`
	Columns []typemap.Existing `json:"columns,omitempty"`
}

// Encode returns the JSON that is stored for a value.
func Encode[T Entry | Intent | OwnerInfo](value T) string {
	data, _ := json.Marshal(value) // none of these types has anything that JSON refuses
	return string(data)
}
