package catalog

import (
	"regexp"

	"rowrelay/schema"
)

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
	// Checks is the text of what only the server can try, such as its CHECK constraints.
	Checks string
	// HasPartition is the condition under which it has a partition for a row, if its stand-in takes other rows too.
	HasPartition string
}

// MayChange reports whether a trigger may give a column another value.
func (r *Rules) MayChange(column string) bool { return r.Opaque || mentions(r.Triggers, column) }

// IsChecked reports whether Checks names a column.
func (r *Rules) IsChecked(column string) bool { return mentions(r.Checks, column) }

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
