package sqltarget

import (
	"context"
	"regexp"
	"slices"

	"rowrelay/schema"
)

// Rehearser is the part of a [Conn] that a check needs. Nothing here leaves a trace, or takes a lock that a write would wait for.
type Rehearser interface {
	// CheckRight returns a fault with the grant if the user lacks a right. ToCreate covers the table's namespace, and writing the table.
	CheckRight(ctx context.Context, right Right, table schema.Name) error
	// TryCreate fails as Create's statements would. It runs in a transaction that is rolled back.
	TryCreate(ctx context.Context, layout *Layout) error
	// Rules reads what a table asks of its rows.
	Rules(ctx context.Context, table schema.Name) (*Rules, error)
	// StandIn returns an empty table that refuses the rows which the layout's table would. That is a new one if found is nil,
	// and otherwise rules are the table's.
	// It returns nil if there can be no such table. It may take a name, and is called outside of a transaction.
	StandIn(ctx context.Context, layout *Layout, found *Found, rules *Rules, name schema.Name) (*StandIn, error)
	// CheckSize returns a fault if a converted value, or a pack, has too many bytes. The fault calls it what.
	CheckSize(what string, size int) error
}

// SettingsChecker is a Conn whose server may be set up so that no table can be mirrored.
type SettingsChecker interface {
	// CheckSettings returns a fault for each such setting.
	CheckSettings() error
}

// Collator is a Conn that may have no [StandIn] to tell which texts its unique indexes take for equal.
type Collator interface {
	// Weights returns, for each converted text, something that is equal exactly for those that the column takes for equal.
	Weights(ctx context.Context, column *Column, texts [][]byte) ([]string, error)
	// GrantStandIns returns the statement that the user needs for them.
	GrantStandIns() string
}

// Referrer is a Conn whose foreign keys hold for the rows that rowrelay writes.
type Referrer interface {
	ReferencesTo(ctx context.Context, table schema.Name) ([]Reference, error)
}

// Reference is a foreign key.
type Reference struct {
	Name                   string
	Child                  schema.Name
	Columns, ParentColumns []string
	// Validated says that the child's present rows have their parents, and Restricts that such a parent can't be deleted.
	Validated, Restricts bool
	// Drop is the statement that drops it.
	Drop string
	// HashChildren and HashParents are queries for a hash of each row's values. It is the same for those that the key takes for equal.
	HashChildren, HashParents string
	// HashValues returns such a query for rows of literals, in their order.
	HashValues func(tuples [][]string) string
	// Referred returns a query for some quoted columns of the parent's rows that have a child.
	Referred func(columns []string) string
}

// StandIn is a table that only its session sees, and only until a rollback and the statements of Drop.
type StandIn struct {
	// SQL is the quoted name.
	SQL          string
	Create, Drop []string
	// Omitted names those of the user's own columns that it lacks.
	Omitted []string
	// HasFurtherUniques says that it has unique indexes which aren't in [Found.Unique].
	HasFurtherUniques bool
}

// Rules are what a table asks of its rows, besides the types of its columns.
type Rules struct {
	// Columns are by name.
	Columns map[string]ColumnRule
	// Triggers is the text of the triggers that may change a new row before it is checked.
	Triggers string
	// Opaque says that some trigger or rule may change a column that its text doesn't name, or send the row elsewhere.
	Opaque bool
	// NeedsValues says that a NOT NULL column must get a value before any trigger runs.
	NeedsValues bool
	// Checks is the text of what only a [StandIn] can try, such as its CHECK constraints.
	Checks string
	// Placed is the condition under which it has a partition for a row, if its stand-in takes others too.
	Placed string
}

// MayChange reports whether a trigger may give a column another value.
func (r *Rules) MayChange(column string) bool { return r.Opaque || mentions(r.Triggers, column) }

func mentions(sql, column string) bool {
	return sql != "" && regexp.MustCompile(`(?i)(^|\W)`+regexp.QuoteMeta(column)+`($|\W)`).MatchString(sql)
}

// ColumnRule is what one column asks.
type ColumnRule struct {
	NotNull bool
	// Filled says that it gets a value if an insert leaves it out.
	Filled bool
	// GrantDefault is the statement that lets the user compute its default, if the user may not.
	GrantDefault string
	// AllowNull is the statement that lifts NotNull, if there is one.
	AllowNull string
	// Retype returns the statement that gives it another type, or "" if that would fail. It is nil if there is none for any type.
	Retype func(to string) string
}

// OwnColumns names the columns that get their defaults when a layout's row is inserted.
func (f *Found) OwnColumns(l *Layout) (names []string) {
	bound := f.bind(l)
	for i, column := range f.Columns {
		if !column.Computed && !slices.Contains(bound, &f.Columns[i]) {
			names = append(names, column.Name)
		}
	}
	return names
}

// Mirrors reports whether the layout's pipeline fills a table.
func (l *Layout) Mirrors(table schema.Name) bool { return l.session.holder(table) != nil }

// As returns the layout under another name.
func (l *Layout) As(name schema.Name) *Layout {
	other := *l
	other.Name, other.SQL = name, l.session.traits.Quote(name)
	return &other
}
