//go:build chaos

package chaos

import (
	"rowrelay/testenv/nodes"
)

// refusedRow is the one row that a target was made to refuse.
type refusedRow struct{ target, table, id string }

// poisonedItem is the id of the item that is refused.
const poisonedItem = "3"

// refuser is a target that refuses a note, until accept is called.
type refuser struct {
	settings *nodes.Target
	note     string
	accept   func()
}

func (r *round) refuseIn(d *dbTarget, note string) refuser {
	d.expectOnly(anyRows)
	d.Exec(r.t, "ALTER TABLE items ADD CONSTRAINT "+note+" CHECK (note <> '"+note+"')")
	return refuser{&d.settings, note, func() { d.Exec(r.t, "ALTER TABLE items DROP CONSTRAINT "+note) }}
}

// newRefuser is the endpoint one time in three.
func (r *round) newRefuser() (f refuser) {
	note := newName("poison")
	if r.random.IntN(3) == 0 {
		r.consumer.RefuseText(`"` + note + `"`)
		f = refuser{&r.consumer.settings, note, func() { r.consumer.RefuseText("") }}
	} else {
		f = r.refuseIn(oneOf(r, r.databases...), note)
	}
	r.refused = refusedRow{f.settings.Name, "items", poisonedItem}
	return f
}

// poison puts the note between other changes of its table and transaction, which must all arrive.
func (r *round) poison(note string) {
	r.t.Helper()
	must(r.t, r.source.write(
		"UPDATE items SET note = 't@' WHERE id = 1",
		"UPDATE items SET note = '"+note+"' WHERE id = "+poisonedItem,
		"UPDATE items SET note = 't@' WHERE id = 4"))
}

func (r *round) skipChange() {
	f := r.newRefuser()
	r.poison(f.note)
	r.curable = true
	r.awaitRefusalHandled()
	r.curable = false
	f.accept()
	r.gapsAllowed = true
	r.recover()
}

func (r *round) parkChange() {
	f := r.newRefuser()
	f.settings.OnRefusal = "park"
	r.apply()
	r.poison(f.note)
	r.awaitRefusalHandled()
	f.accept()
	action := oneOf(r, "retry", "retry", "discard")
	r.command("dead-letters", action, pipelineName, "--target", f.settings.Name, "--all")
	r.gapsAllowed = action == "discard"
	r.recover()
	f.settings.OnRefusal = ""
	r.apply()
	r.awaitInStep()
}

// refuseCopy has a row refused in a first copy or in a merge. Then it excludes the table, or only cures the row.
func (r *round) refuseCopy() {
	note := newName("poison")
	r.poison(note)
	r.awaitInStep()
	d := oneOf(r, r.databases...)
	if r.toss() {
		d.expectOnly(anyRows)
		d.Exec(r.t, "DELETE FROM items WHERE id = "+poisonedItem)
		r.refuseIn(d, note)
		r.command("resync", pipelineName, "--target", d.settings.Name, "--table", "items")
	} else {
		if len(r.databases) > 2 {
			r.dropThirdDatabase()
		}
		d = r.newTarget(d.Server, true)
		r.refuseIn(d, note)
		r.databases = append(r.databases, d)
		r.apply()
	}
	r.until("the copy is refused", func(p nodes.PipelineStatus) bool { return p.Target(d.settings.Name).State == "stopped" })
	r.probe()
	exclude := r.toss()
	if exclude {
		r.expectCopies()
		r.consumer.gap = true
		r.excluded = []string{"items"}
		r.apply()
		r.awaitRecovery(r.inStep)
	}
	must(r.t, r.source.write("UPDATE items SET note = 't@' WHERE id = "+poisonedItem))
	if exclude {
		r.excluded = nil
		r.apply()
	}
	// The last of the printed cures is to skip the row, which leaves a gap with a cure of its own.
	r.curable = !exclude
	r.gapsAllowed = true
	r.recover()
}
