package sqltarget_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/rowbatch"
)

var (
	seeds = flag.Int("seeds", 1, "how many random histories to apply")
)

func TestRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			conform(t, func(r *rig) {
				m := &model{Rand: rand.New(rand.NewPCG(seed, 0))}
				crashes := rand.New(rand.NewPCG(seed, 1))
				r.BatchSize = 2 + m.IntN(20)
				m.newTable = table
				if seed%2 == 1 {
					m.newTable = mysqlTable
				}
				r.intercept = func(_ *rowbatch.Write, send func() error) error {
					if err := send(); err != nil || crashes.IntN(150) > 0 {
						return err
					}
					return errCrash
				}
				for range 6 {
					for range 25 {
						m.step()
						if m.IntN(3) == 0 {
							r.commitModel(m)
						}
					}
					if len(m.tables) > 0 && m.IntN(2) == 0 { // a resync, which hides a table's backlog
						r.commitModel(m)
						r.stop()
						r.MarkStale(m.tables[0].ID)
						m.copy(m.tables[0])
					}
					r.matches(m)
				}
			})
		})
	}
}

func (r *rig) commitModel(m *model) {
	r.Commit(m.records...)
	m.records = nil
}

// matches ends the model's copies, makes those that the target asks for, and compares.
func (r *rig) matches(m *model) {
	for {
		for _, t := range m.tables {
			m.endCopy(t)
		}
		r.commitModel(m)
		err := r.recover()
		if err == nil {
			break
		}
		needs, ok := errors.AsType[*applier.NeedsCopy](err)
		if !ok {
			r.Fatal(err)
		}
		for _, id := range needs.Tables {
			r.MarkStale(id)
		}
		for _, t := range m.tables {
			if slices.Contains(needs.Tables, t.ID) {
				m.copy(t)
			}
		}
	}
	for _, t := range m.tables {
		var names, want []string
		for _, column := range t.Columns {
			names = append(names, column.Name)
		}
		for _, values := range t.rows {
			want = append(want, strings.ReplaceAll(t.text(values, nil), "-", "NULL"))
		}
		r.has("SELECT "+strings.Join(names, ", ")+" FROM "+t.Name.Local, want...)
	}
}
