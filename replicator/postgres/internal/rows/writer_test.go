package rows_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/fake"
	"rowrelay/replicator/postgres/internal/history"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/rows"
	"rowrelay/schema"
)

// upper computes each column as its first input in capitals, unless it has a refusal.
type upper struct{ refusal error }

func (u upper) Evaluate(_ context.Context, queries []rows.Query) (refusal, err error) {
	for _, query := range queries {
		*query.Result = schema.Value{Data: bytes.ToUpper(query.Params[0])}
	}
	return u.refusal, nil
}

const plain, generated = 100, 200

// transaction streams some frames to the tables plain (id, v) and generated (id, v, loud), and returns what was logged.
func transaction(t *testing.T, evaluator upper, frames ...[]byte) string {
	t.Helper()
	plainClass := fake.Class(plain, "plain", "id", "v")
	plainClass.Attributes[1].NotNull = true
	generatedClass := fake.Class(generated, "generated", "id", "v", "loud")
	generatedClass.Attributes[2].Stored = true
	generatedClass.Attributes[2].Inputs = []int16{2}
	cat := fake.Catalog(plainClass, generatedClass)
	var log fake.Log
	h := history.New(history.Saved{}, history.Config{Log: &log, Catalogs: &fake.Catalogs{View: &catalog.View{Catalog: cat}}})
	if err := h.Reconcile(cat); err != nil {
		t.Fatal(err)
	}
	log.Take()
	h.Announce(fake.Relation(plain, "plain", "id", "v"))
	h.Announce(fake.Relation(generated, "generated", "id", "v"))

	w := rows.NewWriter(&log, h, evaluator)
	w.Begin(&schema.Origin{})
	for _, frame := range frames {
		if err := w.Write(t.Context(), fake.Message(frame)); err != nil {
			return err.Error()
		}
	}
	if wrote, err := w.End(t.Context()); wrote != (len(frames) > 0) || err != nil {
		t.Errorf("wrote is %t, with %v", wrote, err)
	}
	return log.Take()
}

func TestWhatATransactionLogs(t *testing.T) {
	text := func(s string) schema.Value { return schema.Value{Data: []byte(s)} }
	insert := func(oid uint32, v schema.Value) []byte { return fake.Change(pgoutput.KindInsert, oid, text("1"), v) }
	unchanged := fake.Change(pgoutput.KindUpdate, generated, text("1"), schema.Value{State: schema.Absent})
	for want, frames := range map[string][][]byte{
		"":                            nil,
		"row 1 a; row 1 b B; row 1 c": {insert(plain, text("a")), insert(generated, text("b")), insert(plain, text("c"))},
		"row 1 ABSENT ABSENT":         {unchanged},
		"row 1 b B; define plain 1:id 2:v?; row 1 NULL": {insert(generated, text("b")), insert(plain, schema.Value{State: schema.Null})},
		pgoutput.ErrMalformed.Error():                   {insert(300, text("a"))},
	} {
		if got := transaction(t, upper{}, frames...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	refusing := upper{refusal: &pgconn.PgError{Code: "42883", Message: "a secret"}}
	const want = "stale: its generated columns can no longer be computed (SQLSTATE 42883); row 1 b NULL"
	if got := transaction(t, refusing, insert(generated, text("b"))); got != want {
		t.Errorf("after a refusal: %q", got)
	}
}
