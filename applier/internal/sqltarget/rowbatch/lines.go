package rowbatch

import (
	"io"
	"slices"

	"rowrelay/applier/internal/typemap"
)

// Lines reads a write's rows as the tab-separated text that both COPY and LOAD
// DATA take. It converts them as it goes, while the server works on those before.
type Lines struct {
	Write *Write
	// MaxValue, if not 0, is the size of the largest value that may go this way.
	MaxValue int
	// Skipped are the rows that were left out, since they need a statement.
	Skipped []int
	// Err is why the text ended early.
	Err error

	reader Reader
	row    int
	text   []byte
	read   int
}

func (l *Lines) Read(p []byte) (int, error) {
	if l.read == len(l.text) {
		l.fill(len(p))
		if len(l.text) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, l.text[l.read:])
	l.read += n
	return n, nil
}

// fill replaces the text with that of further rows, until it has a size.
func (l *Lines) fill(size int) {
	l.text = l.text[:0]
	l.read = 0
	for ; len(l.text) < size && l.row < l.Write.Len() && l.Err == nil; l.row++ {
		cells, err := l.reader.Cells(l.Write, l.row)
		if err != nil {
			l.Err = err
			return
		}
		if slices.ContainsFunc(cells, l.needsStatement) {
			l.Skipped = append(l.Skipped, l.row)
		} else {
			l.text = appendLine(l.text, cells)
		}
	}
}

func (l *Lines) needsStatement(cell Cell) bool {
	return cell.Outcome&(typemap.Expression|typemap.Lenient) != 0 || l.MaxValue > 0 && len(cell.Data) > l.MaxValue
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendLine(dst []byte, cells []Cell) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, '\t')
		}
		if cell.Null {
			dst = append(dst, `\N`...)
			continue
		}
		start := 0
		for at, b := range cell.Data {
			if escape := escapes[b]; escape != 0 {
				dst = append(append(dst, cell.Data[start:at]...), '\\', escape)
				start = at + 1
			}
		}
		dst = append(dst, cell.Data[start:]...)
	}
	return append(dst, '\n')
}
