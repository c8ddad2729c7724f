package cascade

import (
	"encoding/binary"
	"hash/fnv"

	"rowrelay/schema"
)

// lookup finds a table's rows by the columns of a foreign key.
//
// Values that the server may take for equal are in the same bucket, except for opaque ones: texts of which
// it isn't known what they equal. Those have a bucket of their own, which every search has to look through too.
// A bucket is named by the values that are compared as bytes, and then by a digest of the others or a mark.
type lookup struct {
	prefix     string
	columns    []int
	collations []*collation
}

// These start the second part of a bucket's name. They are stored.
const (
	// knownMark is followed by the digest of texts whose equals are known.
	knownMark = 'k'
	// opaqueMark alone names the bucket of the texts whose equals aren't known, since their collation can't be imitated for them.
	opaqueMark = 's'
)

func newLookup(definition *schema.Table, columns []int, prefix string) *lookup {
	l := &lookup{prefix: prefix, columns: columns}
	for _, at := range columns {
		c := &collation{bytewise: true}
		if t := definition.Columns[at].Type; t.Kind == schema.Text {
			c = collationNamed(t.Collation)
		}
		l.collations = append(l.collations, c)
	}
	return l
}

// name returns the two parts of a bucket's name. The second is empty if all values are compared as bytes.
func (l *lookup) name(values []schema.Value) (exact, folded string) {
	var plain, texts schema.Row
	opaque := false
	for i, at := range l.columns {
		c := l.collations[i]
		fold, known := c.fold(values[at].Data)
		if c.bytewise {
			plain = plain.AppendData(fold)
		} else {
			texts = texts.AppendData(fold)
			opaque = opaque || !known
		}
	}
	switch {
	case texts == nil:
		return l.prefix + string(plain), ""
	case opaque:
		return l.prefix + string(plain), string(opaqueMark)
	}
	digest := fnv.New64a()
	_, _ = digest.Write(texts) // it can't fail
	return l.prefix + string(plain), string(binary.BigEndian.AppendUint64([]byte{knownMark}, digest.Sum64()))
}

// bucket returns the prefix of a row's key in the lookup. A row with a NULL refers to nothing, and has none.
func (l *lookup) bucket(values []schema.Value) (prefix string, refers bool) {
	for _, at := range l.columns {
		if values[at].State != schema.Present {
			return "", false
		}
	}
	exact, folded := l.name(values)
	return exact + folded, true
}

// search is a run of keys that may be of matching rows. Each row's own key starts after so many bytes.
type search struct {
	prefix string
	skip   int
}

// searches returns where the rows are that may have some values, none of which is NULL.
func (l *lookup) searches(values []schema.Value) []search {
	exact, folded := l.name(values)
	if folded == "" {
		return []search{{prefix: exact, skip: len(exact)}}
	}
	opaque := search{prefix: exact + string(opaqueMark), skip: len(exact) + 1}
	known := search{prefix: exact + folded, skip: len(exact) + 1 + fnv.New64a().Size()}
	if folded[0] == opaqueMark {
		known.prefix = exact + string(knownMark)
	}
	return []search{opaque, known}
}

// compare says whether the server finds a row by some values. Any doubt
// counts for the whole row, so that a search ends at the first row that raises one.
func (l *lookup) compare(row, wanted []schema.Value) equality {
	all := equal
	for i, at := range l.columns {
		if row[at].State != schema.Present {
			return unequal
		}
		all = max(all, l.collations[i].compare(row[at].Data, wanted[at].Data))
	}
	return all
}
