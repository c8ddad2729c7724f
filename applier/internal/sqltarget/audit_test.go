package sqltarget_test

import (
	"errors"
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/schema"
)

func (r *rig) holding(t *schema.Table) (applier.Holding, error) {
	r.Helper()
	r.settle()
	auditor, err := r.target().Audit(r.Context(), r.Owner)
	r.must(err)
	r.Cleanup(auditor.Close)
	return auditor.Table(t)
}

func TestAuditNamesTheColumnsThatTheTargetLacks(t *testing.T) {
	conform(t, func(r *rig) {
		items := table(1, "items", "id int key", "a int", "b int")
		r.copy(items, "1|2|3")
		_, err := r.holding(altered(items, "id int key", "c int", "a int", "b int", "d int"))
		if missing, _ := errors.AsType[applier.MissingColumns](err); !slices.Equal(missing, []string{"c", "d"}) {
			r.Fatal(err)
		}
	})
}

func TestAuditTakesPaddingInBytes(t *testing.T) {
	conform(t, func(r *rig) {
		const fromASCII = "é  "
		codes := table(1, "codes", "code text")
		codes.Columns[0].Type = schema.Type{Kind: schema.Text, Native: "character(4)", Base: "bpchar", Length: 4}
		r.copy(codes, fromASCII)
		holding, err := r.holding(codes)
		r.must(err)
		expected, _, err := holding.Expected(nil, 0, []byte(fromASCII))
		r.must(err)
		if stored := holding.Stored(nil, 0, []byte(r.value("SELECT code FROM codes"))); !slices.Equal(stored, expected) {
			r.Fatalf("it holds %q, and %q is expected", stored, expected)
		}
	}, onPostgres)
}
