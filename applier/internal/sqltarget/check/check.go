// Package check rehearses what a pipeline would do in a SQL target, and commits nothing. [Checker.Tables] tries the start of each
// table's copy, with the rights that it needs. [Checker.Rows] converts the source's rows, and has the server judge them in a stand-in.
package check

import (
	"fmt"
	"regexp"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/assign"
	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// maxNamed keeps a message short, however many names it has.
const maxNamed = 20

// Config is what a [Checker] works with. The store has no entries.
type Config struct {
	Tx       *txn.Tx
	Store    *bookkeeping.Store
	Owners   *ownership.Registry
	Binder   *binding.Binder
	Editor   *ddl.Editor
	Assigner *assign.Assigner
	Existing applier.Existing
}

// Checker is for one call of Tables or Rows.
type Checker struct {
	tx *txn.Tx
	// conn is the transaction's. It can be called directly, since a check writes nothing in the background.
	conn     dialect.Conn
	store    *bookkeeping.Store
	owners   *ownership.Registry
	binder   *binding.Binder
	mapper   *layout.Mapper
	editor   *ddl.Editor
	assigner *assign.Assigner
	existing applier.Existing

	// selected are the source's tables.
	selected []*schema.Table
	warnings []string
	faults   []error
}

// New returns a checker for the pipeline that the store's owner names.
func New(c Config) *Checker {
	return &Checker{
		tx: c.Tx, conn: c.Tx.Engine(), store: c.Store, owners: c.Owners, binder: c.Binder, mapper: c.Binder.Mapper(),
		editor: c.Editor, assigner: c.Assigner, existing: c.Existing,
	}
}

// note keeps a fault, and returns any other error.
func (c *Checker) note(err error) error {
	if fault.Of(err) == nil {
		return err
	}
	c.faults = append(c.faults, err)
	return nil
}

func (c *Checker) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// history is what the bookkeeping says of a table that exists.
type history struct {
	claims []ownership.Claim
	// ours says that a pipeline of this name has it. With no data folder to tell, that is taken to be this one.
	ours bool
	// made is the entry of a table that rowrelay made, and that this pipeline has or may take over.
	made *bookkeeping.Entry
}

func (c *Checker) historyOf(name schema.Name, found *catalog.Table) (h history, err error) {
	h.claims, err = c.owners.AllClaimsOn(name, found.Marked)
	for _, claim := range h.claims {
		ours := claim.Live && claim.Pipeline == c.store.Info().Pipeline
		h.ours = h.ours || ours
		if (ours || !claim.Live) && claim.Describes(found) && claim.Entry.Made {
			h.made = claim.Entry
		}
	}
	return h, err
}

// willReshape reports whether the table is rowrelay's, and has yet to get the source's present columns.
func (h history) willReshape(definition *schema.Table) bool {
	same := func(a, b schema.Column) bool { return a.Name == b.Name && a.Type.Native == b.Type.Native }
	return h.made != nil && !slices.EqualFunc(h.made.Visible().Columns, definition.Columns, same)
}

// bind returns a table that exists as a copy would find it.
func (c *Checker) bind(own *layout.Layout, found *catalog.Table, h history) (*rowbatch.Destination, error) {
	e := bookkeeping.Entry{ID: own.Source.ID, Definition: own.Source, Name: own.Name, Made: h.made != nil, Shared: c.assigner.Shares()}
	if e.Made {
		e.Definition = layout.WithSlots(own.Source, h.made.Visible())
	}
	visible, err := c.binder.AsFound(&e, found)
	if err != nil {
		return nil, err
	}
	return visible, c.binder.RefuseMismatched(visible.Layout, own.Source)
}

// unfilled returns the names of the NOT NULL columns that get no value from an insert of a layout's row.
func unfilled(l *layout.Layout, found *catalog.Table, rules *catalog.Rules) (names []string) {
	for _, column := range l.ExtraColumns(found) {
		if rule := rules.Columns[column.Name]; rule.NotNull && !rule.Filled {
			names = append(names, column.Name)
		}
	}
	return names
}

var boundedText = regexp.MustCompile(`(?i)^(?:varchar|char|character|character varying)\((\d+)\)`)

// cureByType is given the result of [typemap.Target.Wider], and the type that rowrelay would have given the column.
func cureByType(rule catalog.ColumnRule, wider, own string) string {
	if wider == "" || rule.Retype == nil {
		return layout.CureByWidening("", own)
	}
	if statement := rule.Retype(wider); statement != "" {
		return "run: " + statement
	}
	return "make the column as long as its values need and its index allows, or index only a prefix of it and make it " + wider
}
