package ddl

import (
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// TypeStatements returns what gives the target the user-defined types of a table.
func (ed *Editor) TypeStatements(definition *schema.Table) ([]typemap.TypeStatement, error) {
	types := ed.tx.Traits().Types
	sql := types.TypesQuery(definition)
	if sql == "" || definition.Dropped {
		return nil, nil
	}
	if err := ed.vacateTypeNames(definition); err != nil {
		return nil, err
	}
	rows, err := ed.tx.Query(sql)
	if err != nil {
		return nil, err
	}
	var previous *schema.Table
	if t := ed.tables.Get(definition.ID); t != nil {
		previous = t.Definition
	}
	statements, err := types.TypeStatements(definition, previous, []byte(rows[0][0]))
	if err != nil {
		return nil, failure.Blame(definition.ID, failure.Unfit(definition, err))
	}
	return statements, nil
}

// vacateTypeNames gives a suffix to each table of rowrelay's whose name has passed to a type in the source. The source
// has dropped or renamed that table, though its record may be yet to come.
func (ed *Editor) vacateTypeNames(definition *schema.Table) error {
	types := ed.tx.Traits().Types
	for i, name := range types.TypeNames(definition) {
		t := ed.tables.Holder(name)
		if t == nil || !t.Made || t.Definition.Name != definition.Types[i].Name {
			continue
		}
		e := t.Entry
		e.Name.Local = types.Name(name.Local + "_" + ed.names.Digest(fmt.Sprint(e.ID))[:8])
		if err := ed.Move(t, e); err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

// CreateTypes commits as it goes, since a new enum label can't be used before that.
func (ed *Editor) CreateTypes(definition *schema.Table, statements []typemap.TypeStatement) error {
	if err := ed.store.Commit(); err != nil {
		return err
	}
	for _, statement := range statements {
		if err := ed.tx.Exec(statement.SQL); err != nil {
			return failure.Blame(definition.ID, ed.ExplainType(err, definition, statement))
		}
		if !statement.CommitFirst {
			continue
		}
		if err := ed.store.Commit(); err != nil {
			return err
		}
	}
	return ed.store.Commit()
}

// IsExtension reports whether a statement installs an extension, and so depends on no earlier one.
func IsExtension(statement typemap.TypeStatement) bool {
	return strings.HasPrefix(statement.SQL, "CREATE EXTENSION")
}

// ExplainType says what to do about a statement for a table's types that was refused.
func (ed *Editor) ExplainType(err error, definition *schema.Table, statement typemap.TypeStatement) error {
	if !ed.tx.IsRefusal(err) {
		return err
	}
	refusal := fmt.Errorf("the target lacks a type that table %s needs: %s", definition.Name, failure.OneLine(err))
	cure := "have a DBA run: " + strings.Join(strings.Fields(statement.SQL), " ")
	cause := ed.tx.Cause(err)
	switch {
	case cause == dialect.Denied:
		return fault.Setup(refusal, cure)
	case cause == dialect.Rejected && IsExtension(statement):
		cure = "install the extension on the target's server, and " + cure
	case cause == dialect.Rejected: // as it would be for a DBA
		cure = "clear the cause in the target, or exclude the columns of that type"
	}
	return fault.Refused(refusal, cure)
}
