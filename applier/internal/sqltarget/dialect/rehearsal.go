package dialect

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// Rehearser is the part of a [Conn] that a check needs. Nothing here leaves a trace, or takes a lock that a write would wait for.
type Rehearser interface {
	// CheckRight returns a fault with the grant if the user lacks a right. ToCreate covers the table's namespace, and writing the table.
	CheckRight(ctx context.Context, right Right, table schema.Name) error
	// TryCreate fails as Create's statements would. It runs in a transaction that is rolled back.
	TryCreate(ctx context.Context, l *layout.Layout) error
	// Rules reads what a table asks of its rows.
	Rules(ctx context.Context, table schema.Name) (*catalog.Rules, error)
	// StandIn plans an empty table that refuses the rows which the original would. It returns nil if there can be no such table.
	// It may take a name, and is called outside of a transaction.
	StandIn(ctx context.Context, original Original, name schema.Name) (*StandIn, error)
	// CheckSize returns a fault if a converted value, or a pack, has too many bytes. The fault calls it what.
	CheckSize(what string, size int) error
	// RefusedColumn returns the position of the column that a refusal names, or -1. It reports false if the engine never names one.
	RefusedColumn(l *layout.Layout, refusal string) (position int, known bool)
	// ReadUnlocked gives an INSERT ... SELECT some columns of the row that a FROM clause finds, without locking that row.
	// The statements of prepare run first, and values ends the select list.
	ReadUnlocked(columns []string, from string) (prepare []string, values string)
}

// Original is the table that a [StandIn] is for.
type Original struct {
	Layout *layout.Layout
	// Found is nil for a table that is yet to be made. Otherwise Rules are the table's.
	Found *catalog.Table
	Rules *catalog.Rules
	// IsMirrored reports whether the same pipeline fills another table.
	IsMirrored func(table schema.Name) bool
}

// StandIn is a table that only its session sees, and only until a rollback and the statements of Drop.
type StandIn struct {
	// SQL is the quoted name.
	SQL          string
	Create, Drop []string
	// OriginalSQL names the original, if the stand-in hides its usual name.
	OriginalSQL string
	// Omitted names those of the user's own columns that it lacks.
	Omitted []string
	// HasFurtherUniques says that it has unique indexes which aren't in [catalog.Table.Unique].
	HasFurtherUniques bool
}

// SettingsChecker is a Conn whose server may be set up so that no table can be mirrored.
type SettingsChecker interface {
	// CheckSettings returns a fault for each such setting.
	CheckSettings() error
}

// Collator is a Conn that may have no [StandIn] to tell which texts its unique indexes take for equal.
type Collator interface {
	// Weights returns, for each converted text, something that is equal exactly for those that the column takes for equal.
	Weights(ctx context.Context, column *layout.Column, texts [][]byte) ([]string, error)
	// GrantStandIns returns the statement that the user needs for them.
	GrantStandIns() string
}

// Referrer is a Conn whose foreign keys hold for the rows that rowrelay writes.
type Referrer interface {
	ReferencesTo(ctx context.Context, table schema.Name) ([]catalog.Reference, error)
}
