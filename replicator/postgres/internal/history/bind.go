package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

// binding is the work of making a definition that matches a relation message.
type binding struct {
	rel pgoutput.Relation
	// view has seen the message's transaction, and maybe many later ones.
	view *catalog.View
	// class is nil if the table has been dropped by now, and current if it isn't mirrored by now.
	class   *catalog.Class
	current *catalog.Table
	// old is the definition so far. If isNew, it has no columns.
	old   *Table
	isNew bool
	// numbers has the attribute number of each of the message's columns.
	numbers []int16
	// guessed is what is kept out by the message's names. It is nil if numbers are sure.
	guessed *exclusion.Table
	draft   *Table
}

// bind ties a relation to a definition, which it logs if it is a new one.
func (h *History) bind(ctx context.Context, rel *Relation, pending Pending) error {
	if err := pending.Flush(ctx); err != nil {
		return err
	}
	known := h.tables[rel.message.OID]
	// The message is sent again for a change of shape, but not for every change of name.
	if rel.named && known != nil {
		rel.message.Name = known.def.Name
	}
	rel.bound = true
	rel.named = true
	rel.layout = nil
	isSelected := h.rules.Selects(rel.message.Name, "")
	if known == nil && !isSelected {
		return nil
	}
	view, err := h.catalogs.Seeing(ctx, h.xid())
	if err != nil {
		return err
	}
	if !isSelected {
		h.noteEvidence(view)
		return h.drop(known)
	}
	b := h.newBinding(rel.message, view, known)
	if b.isNew && h.isKeptOut(b) {
		return nil
	}
	rel.layout, err = h.defineBinding(ctx, b)
	return err
}

func (h *History) newBinding(rel pgoutput.Relation, view *catalog.View, known *Table) *binding {
	b := &binding{
		rel:     rel,
		view:    view,
		class:   view.Classes[rel.OID],
		current: view.Table(rel.OID),
		old:     known,
		isNew:   known == nil,
		draft:   h.newDraft(rel.OID, rel.Name),
	}
	if b.isNew {
		b.old = h.newDraft(rel.OID, rel.Name)
	}
	if b.isNew && b.current != nil {
		b.old.describeStorage(b.current)
	}
	return b
}

// isKeptOut reports whether a new table stays out of the log, although the filter selects its name.
func (h *History) isKeptOut(b *binding) bool {
	if b.view.IsRepackTable(b.rel.Name) {
		return true
	}
	if b.class == nil {
		return h.exclusions.Guess(b.view.Catalog, b.rel).Origin != nil
	}
	// The catalog has seen the table under this very name, and has had a reason not to select it.
	isUnselected := b.current == nil && b.class.Name == b.rel.Name && b.class.Parent == nil
	return isUnselected || b.class.IsExcluded()
}

// defineBinding returns nil if the table can't be mirrored without an excluded column, and that is no reason to stop.
func (h *History) defineBinding(ctx context.Context, b *binding) (*Layout, error) {
	sure := b.align(h.xid())
	if !sure {
		b.guessed = h.exclusions.Guess(b.view.Catalog, b.rel)
	}
	if err := h.draftColumns(ctx, b); err != nil {
		return nil, err
	}
	if b.lacksVitalColumn(h.rules) {
		// If the table can be mirrored by now, reconciling defines it anew.
		h.noteEvidence(b.view)
		if b.isNew {
			return nil, nil
		}
		return nil, h.drop(b.old)
	}
	if err := b.draftKeys(h.rules); err != nil {
		return nil, err
	}
	if !b.isNew && b.current != nil {
		reason := cmp.Or(b.old.storageChange(b.current), b.old.columnChange(b.draft, b.class))
		if reason == "" && !sure {
			reason = "its columns changed in more ways than can be told apart afterwards"
		}
		if reason != "" {
			h.MarkStale(b.old, reason)
		}
	}
	if b.isNew || b.old.def.Name != b.rel.Name {
		if err := h.freeName(b); err != nil {
			return nil, err
		}
	}
	t, changed, err := h.define(b.draft)
	if err != nil {
		return nil, err
	}
	if changed {
		h.noteEvidence(b.view)
	}
	return newLayout(t, b), nil
}

func (b *binding) published() catalog.Publishing {
	if b.current == nil {
		return catalog.Publishing{Generated: b.view.HasVirtualColumns()}
	}
	return b.current.Published
}

// align sets the numbers, and reports whether they are sure.
func (b *binding) align(xid uint32) (sure bool) {
	if b.class != nil {
		b.numbers, sure = align(candidates(&b.old.note, b.class, b.published()), b.rel.Columns, xid)
	}
	if b.numbers == nil {
		b.numbers = alignByName(&b.old.note, b.class, b.rel.Columns)
	}
	return sure
}

// draftColumns gives the draft the message's columns and their types, and the rest of the old note.
func (h *History) draftColumns(ctx context.Context, b *binding) error {
	t := b.draft
	t.def.InsertsOnly = b.old.def.InsertsOnly
	t.note = b.old.note
	t.note.Columns = nil
	for j, sent := range b.rel.Columns {
		noted := h.noteSentColumn(b, b.numbers[j], sent)
		if noted.Excluded == nil {
			column, err := h.describeSentColumn(ctx, b, noted.Number, sent)
			if err != nil {
				return err
			}
			noted.Facts = b.view.Facts(sent.TypeOID)
			t.def.Columns = append(t.def.Columns, column)
		}
		t.note.Columns = append(t.note.Columns, noted)
	}
	h.addUnsentColumns(b)
	slices.SortFunc(t.note.Columns, func(x, y noteColumn) int { return cmp.Compare(x.Number, y.Number) })
	slices.SortFunc(t.def.Columns, func(x, y schema.Column) int { return cmp.Compare(x.ID, y.ID) })
	for _, noted := range t.note.Columns {
		if noted.Number < firstMadeUpNumber {
			t.note.Attributes = max(t.note.Attributes, noted.Number)
		}
		if t.column(noted.Number) != nil {
			t.def.Types = b.view.AppendUserTypes(t.def.Types, noted.Type)
		}
	}
	return nil
}

func (h *History) noteSentColumn(b *binding, number int16, sent pgoutput.Column) noteColumn {
	noted := noteColumn{Number: number, Name: sent.Name, Type: sent.TypeOID}
	if before := b.old.note.column(number); before != nil {
		noted.Stamp = before.Stamp
	} else if a := b.class.Live(number); a != nil && b.isNew {
		noted.Stamp = a.Stamp
	}
	noted.Excluded = h.exclusionOf(b.old, b.class, number, exclusion.Origin{Table: b.rel.Name, Column: sent.Name})
	guessed := h.rules.Named(b.guessed, sent.Name)
	if noted.Excluded == nil && guessed != nil && guessed.Origin != nil && !b.rel.IsInKey(sent) {
		noted.Excluded = guessed.Origin
		noted.Doubted = true
	}
	return noted
}

func (h *History) describeSentColumn(ctx context.Context, b *binding, number int16, sent pgoutput.Column) (schema.Column, error) {
	// then is the attribute as it was when the message was written.
	then := catalog.Attribute{Number: number, Name: sent.Name}
	if a := b.class.Live(number); a != nil {
		then = *a
	}
	if then.Type.OID != sent.TypeOID || then.Type.Modifier != sent.Modifier {
		spelling, err := h.catalogs.Spell(ctx, sent.TypeOID, sent.Modifier)
		if err != nil {
			return schema.Column{}, fmt.Errorf("read the type of %s.%s: %w", b.rel.Name, sent.Name, err)
		}
		then.Type = catalog.TypeRef{OID: sent.TypeOID, Modifier: sent.Modifier, Spelling: spelling}
	}
	column := describeColumn(b.view.Catalog, cmp.Or(b.class, &catalog.Class{}), &then, b.old)
	// What the catalog says beyond the message may not have been true yet.
	column.Name = sent.Name
	column.Nullable = column.Nullable || column.Backfill == nil
	if known := b.old.column(number); known != nil && !known.Withheld {
		column.Nullable = known.Nullable
		column.Default = known.Default
		column.ComputedDefault = known.ComputedDefault
		if known.Type.Native == column.Type.Native {
			column.Type.Collation = known.Type.Collation
		}
	}
	return column, nil
}

// addUnsentColumns keeps those that the stream lacks, such as generated ones, while they can be computed.
func (h *History) addUnsentColumns(b *binding) {
	from := b.old
	if b.isNew && b.current != nil {
		if described, err := h.describe(b.view.Catalog, b.current, nil); err == nil {
			from = described
		}
	}
	for _, noted := range from.note.Columns {
		isTaken := slices.Contains(b.numbers, noted.Number) ||
			slices.ContainsFunc(b.rel.Columns, func(sent pgoutput.Column) bool { return sent.Name == noted.Name })
		if !noted.Unsent || isTaken || noted.Formula.lacksInputIn(b.numbers) {
			continue
		}
		b.draft.note.Columns = append(b.draft.note.Columns, noted)
		if column := from.column(noted.Number); column != nil {
			b.draft.def.Columns = append(b.draft.def.Columns, *column)
		}
	}
}

// lacksVitalColumn reports whether the draft lacks an excluded column that it needs. It is false
// if that column is in the key that the table still has, since such an exclusion is refused instead.
func (b *binding) lacksVitalColumn(rules exclusion.Rules) bool {
	var lacks bool
	for _, number := range b.key() {
		noted := b.draft.note.column(number)
		if noted == nil {
			continue
		}
		if noted.Excluded != nil && b.current != nil && slices.Contains(b.current.Key, number) {
			return false
		}
		isDoubted := b.class == nil && b.isNew && rules.OriginOf(b.guessed, b.rel.Name, noted.Name) != nil
		lacks = lacks || noted.Excluded != nil || isDoubted
	}
	lacksAll := b.current == nil && len(b.draft.def.Columns) == 0 && len(b.draft.note.Columns) > 0
	return lacks || lacksAll
}

// draftKeys gives the draft its key, its primary key and its indexes.
func (b *binding) draftKeys(rules exclusion.Rules) error {
	t := b.draft
	if err := t.setKey(b.key(), rules); err != nil {
		return err
	}
	if b.class == nil || b.class.PrimaryKey().OID == t.note.PrimaryIndex {
		t.def.PrimaryKey = t.positions(b.old.numbers(b.old.def.PrimaryKey))
	}
	if b.rel.HasDefaultIdentity() && t.def.Key != nil {
		t.def.PrimaryKey = t.def.Key
	}
	for _, i := range b.old.def.Indexes {
		t.addIndex(i)
	}
	return nil
}

// key returns the attributes that identify the message's rows.
func (b *binding) key() []int16 {
	samePublishing := b.current == nil || b.current.Published.ID == b.old.note.Published
	if samePublishing && b.old.def.InsertsOnly && !b.published().NeedsIdentity() {
		return nil
	}
	oldKey := b.old.numbers(b.old.def.Key)
	if b.rel.HasFullIdentity() {
		return b.keyUnderFullIdentity(oldKey)
	}
	var flagged []int16
	for j, column := range b.rel.Columns {
		if column.Flagged {
			flagged = append(flagged, b.numbers[j])
		}
	}
	// The message doesn't give the key's order.
	orders := [][]int16{oldKey}
	if b.current != nil {
		orders = append(orders, b.current.Key)
	}
	for _, order := range orders {
		if slices.Equal(slices.Sorted(slices.Values(order)), flagged) {
			return order
		}
	}
	return flagged
}

// keyUnderFullIdentity is for a message that flags every column. The primary key counts only if it is known to be older than the rows.
func (b *binding) keyUnderFullIdentity(oldKey []int16) []int16 {
	old := &b.old.note
	if b.class == nil {
		if old.Full {
			return oldKey
		}
		return nil
	}
	if primary := b.class.PrimaryKey(); primary.Immediate && (primary.OID == old.PrimaryIndex || old.Partitioned && !old.Full) {
		return primary.Columns
	}
	return nil
}

// freeName renames or drops the table that had the binding's name, and those
// that are in that one's way: they changed before, with no row since to show it.
func (h *History) freeName(b *binding) error {
	holders := map[schema.Name]*Table{}
	for oid, t := range h.tables {
		if oid != b.rel.OID {
			holders[t.def.Name] = t
		}
	}
	var drafts []*Table
	for name := b.rel.Name; holders[name] != nil; {
		draft := holders[name].revision()
		delete(holders, name)
		drafts = append(drafts, draft)
		current := b.view.Table(draft.note.OID)
		switch {
		case current == nil:
			draft.def.Dropped = true
		case current.Name != b.rel.Name:
			draft.def.Name = current.Name
		case !b.isNew:
			// They will swap back. For now the binding's last name is free.
			draft.def.Name = b.old.def.Name
		default:
			draft.def.Name.Local = fmt.Sprint("rowrelay_renamed_", draft.note.OID)
		}
		name = draft.def.Name
	}
	for _, draft := range slices.Backward(drafts) {
		if _, _, err := h.define(draft); err != nil {
			return err
		}
	}
	return nil
}
