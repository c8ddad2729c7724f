package catalog

import (
	"fmt"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/schema"
)

func TestVisibilityAllowsForWraparound(t *testing.T) {
	v := ParseVisibility("4294967290:4294967300:4294967292,4294967298")
	for xid, want := range map[uint32]bool{4294967291: true, 4294967292: false, 2: false, 3: true, 4: false} {
		if v.Sees(xid) != want {
			t.Errorf("transaction %d is seen: %t", xid, !want)
		}
	}
}

func keyedClass(oid uint32, name string) *Class {
	return &Class{
		OID:             oid,
		Name:            schema.Name{Namespace: "public", Local: name},
		ReplicaIdentity: 'd',
		Attributes:      []Attribute{{Number: 1, Name: "id"}},
		Indexes:         []Index{{Primary: true, Immediate: true, Columns: []int16{1}}},
	}
}

func TestAPartitionedTableIsSelectedAsItIsPublished(t *testing.T) {
	for want, change := range map[string]func(*Publication, *Class){
		"root 9/1 true":          func(*Publication, *Class) {},
		"part 9/1 true":          func(p *Publication, _ *Class) { p.ViaRoot = false },
		"root  true":             func(p *Publication, _ *Class) { p.Tables = nil },
		"root 9/1/unlogged true": func(_ *Publication, part *Class) { part.Unlogged = true },
		"root 9/1 false":         func(_ *Publication, part *Class) { part.ReplicaIdentity = 'n' },
	} {
		root := keyedClass(1, "root")
		part := keyedClass(2, "part")
		root.Partitioned = true
		root.partitions = []*Class{part}
		part.Parent = root
		p := &Publication{ViaRoot: true, Stamp: "1", Tables: map[uint32]Entry{root.OID: {OID: 9}}}
		change(p, part)
		cat := &Catalog{Classes: map[uint32]*Class{1: root, 2: part}, Publications: map[string]*Publication{"dba": p}}
		cat.SelectTables(stored.Metadata{Publication: "dba"}, replicator.Filter{})
		table := cat.Tables[0]
		if got := fmt.Sprintf("%s %s %t", table.Name.Local, table.Published.ID, table.HasIdentity()); got != want || len(cat.Tables) != 1 {
			t.Errorf("got %q among %d tables, want %q", got, len(cat.Tables), want)
		}
	}
}

func TestADomainHasItsBasesKindAndItsOwnName(t *testing.T) {
	const modifier = 4 + (9<<16 | 0x7fe) // numeric(9, -2)
	cat := &Catalog{Types: map[uint32]*Type{
		1: {Name: schema.Name{Namespace: "pg_catalog", Local: "numeric"}, Form: 'b'},
		2: {Name: schema.Name{Namespace: "public", Local: "cents"}, Form: 'd', of: TypeRef{OID: 1, Modifier: modifier}},
	}}
	got := cat.Describe(TypeRef{OID: 2, Modifier: -1})
	if got.Kind != schema.Decimal || got.Precision != 9 || got.Scale != -2 || got.Native != `"public"."cents"` {
		t.Errorf("got %+v", got)
	}
	if unknown := cat.Describe(TypeRef{OID: 3}); unknown.Kind != schema.Text {
		t.Errorf("a dropped type is %+v", unknown)
	}
}
