package rows

import (
	"context"
	"slices"
	"strconv"

	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/schema"
	"rowrelay/schema/binread"
)

const reasonDoubtfulLabel = `a row has a label whose "?" may stand for an emoji`

func isDoubtful(field history.Field) bool { return field.Position >= 0 && len(field.Doubtful) > 0 }

// clarifyLabels comes before a rows event is logged. The binlog has a label's number, and MySQL's catalog shows
// an emoji in its text as "?". Only a row of the table tells more, and each reading of the catalog searches for one.
func (w *Writer) clarifyLabels(ctx context.Context, p *plan, event *binlog.Rows) error {
	if !p.doubtful || event.Columns != len(p.table.Layout) || !w.hasDoubtfulLabel(p, event) {
		return nil
	}
	if !w.distrust(p) {
		w.log.Stale(p.table.Definition.ID, reasonDoubtfulLabel)
		return nil
	}
	if err := w.history.Reread(ctx, w.catalog, p.table.Name, reasonDoubtfulLabel); err != nil {
		return err
	}
	return w.resolve(ctx, p)
}

func (w *Writer) hasDoubtfulLabel(p *plan, event *binlog.Rows) bool {
	row := &w.images.columns
	for from := binread.New(event.Images); from.Len() > 0; {
		left := from.Len()
		if row.read(p.columns, &from, event, &w.images.scratch) != nil || from.Len() == left {
			return false // logging the row meets the same failure
		}
		row.split()
		for _, field := range p.table.Layout {
			if isDoubtful(field) && (holdsDoubtful(row.old, field) || holdsDoubtful(row.new, field)) {
				return true
			}
		}
	}
	return false
}

func holdsDoubtful(image []schema.Value, field history.Field) bool {
	if len(image) == 0 {
		return false
	}
	number, _ := strconv.ParseUint(string(image[field.Position].Data), 10, 64) // a NULL has no label, like 0
	return slices.ContainsFunc(field.Doubtful, func(at int) bool {
		if field.Type.Kind == schema.Set {
			return number>>at&1 != 0
		}
		return number == uint64(at)+1
	})
}
