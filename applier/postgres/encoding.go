package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/pgdb"
)

const (
	// maxKnown bounds the characters that a repertoire remembers.
	maxKnown = 100_000
	// nameTooLong is the code of the notice that the server has cut an identifier.
	nameTooLong = "42622"
)

// character takes marks with their letter, since an encoding may have only the pair.
var character = regexp.MustCompile(`[^\x00-\x7F]\p{Mn}*`)

// repertoire is what is known of a database's encoding that lacks some characters. The server refuses most of those.
// But EUC_JP stores another in place of ¦, and EUC_TW stores some that it can't give back. So it is asked to echo each one first.
type repertoire struct {
	encoding string
	known    map[string]bool
	// cut is the server's notice that a name has more bytes in the encoding than a name may have.
	cut string
}

// encodingError is text that the database can't hold.
type encodingError struct{ encoding, problem string }

func (e encodingError) Error() string {
	return fmt.Sprintf("the target database's encoding is %s, which %s, unlike a database with ENCODING 'UTF8'", e.encoding, e.problem)
}

// occurrence is where a character first occurs in a write.
type occurrence struct {
	character string
	row       int
	column    string
}

// unknownIn returns the characters of a write that the server hasn't been asked about.
func (r *repertoire) unknownIn(w *rowbatch.Write) (found []occurrence, err error) {
	seen := map[string]bool{}
	look := func(text []byte, row int, column string) {
		if !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
			return
		}
		for _, match := range character.FindAll(text, -1) {
			if !r.known[string(match)] && !seen[string(match)] {
				seen[string(match)] = true
				found = append(found, occurrence{string(match), row, column})
			}
		}
	}
	look([]byte(w.SQL), 0, "")
	var reader rowbatch.Reader
	for row := range w.Len() {
		cells, err := reader.Cells(w, row)
		if err != nil {
			return nil, err
		}
		for n, cell := range cells {
			look(cell.Data, row, w.Column(n).Name)
		}
	}
	return found, nil
}

// checkCharacters fails a write that has a character which wouldn't come back as it is.
func (c *writer) checkCharacters(ctx context.Context, w *rowbatch.Write) error {
	r := c.repertoire
	if r == nil {
		return nil
	}
	if len(r.known) > maxKnown {
		clear(r.known)
	}
	unknown, err := r.unknownIn(w)
	if len(unknown) == 0 {
		return err
	}
	if err := c.send(ctx); err != nil {
		return err
	}
	var batch pgconn.Batch
	for _, s := range unknown {
		batch.ExecParams("SELECT $1::text", [][]byte{[]byte(s.character)}, nil, nil, nil)
	}
	echoes, err := c.pg.ExecBatch(ctx, &batch).ReadAll()
	if err != nil && !pgdb.IsBadText(err) {
		return err
	}
	for i, s := range unknown {
		if i >= len(echoes) || len(echoes[i].Rows) == 0 || string(echoes[i].Rows[0][0]) != s.character {
			return r.refuse(w, s)
		}
		r.known[s.character] = true
	}
	return nil
}

func (r *repertoire) refuse(w *rowbatch.Write, s occurrence) error {
	var err error = encodingError{r.encoding, fmt.Sprintf("has no %q (%U)", s.character, []rune(s.character)[0])}
	if w.Kind == rowbatch.Raw {
		return w.Fail(0, 0, err)
	}
	return w.Fail(s.row, s.row+1, layout.RefuseValue(fmt.Errorf("column %s: %w", s.column, err)))
}

// checkNames fails the last of some writes if the server has cut a name of a new table or column meanwhile.
func (r *repertoire) checkNames(writes []*rowbatch.Write) error {
	if r == nil || r.cut == "" || len(writes) == 0 {
		return nil
	}
	defer func() { r.cut = "" }()
	return writes[len(writes)-1].Fail(0, 0, encodingError{r.encoding, "takes more bytes for a name (" + r.cut + ")"})
}
