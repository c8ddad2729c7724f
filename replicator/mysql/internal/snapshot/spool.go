package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"rowrelay/schema"
)

// spool holds the rows of a table whose engine has no snapshots, each after its length. Writers
// wait while such a table is read, so it is read at the pace of a file, not of the log.
type spool struct {
	table *schema.Table
	file  *os.File
}

// newSpool writes what read emits to a file that has no name.
func newSpool(folder string, table *schema.Table, read func(emit func(schema.Row) error) error) (*spool, error) {
	file, err := os.CreateTemp(folder, "rowrelay-copy-")
	if err != nil {
		return nil, fmt.Errorf("make a file for the rows of %s: %w", table.Name, err)
	}
	s := &spool{table: table, file: file}
	if err := s.fill(read); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *spool) fill(read func(emit func(schema.Row) error) error) error {
	if err := os.Remove(s.file.Name()); err != nil {
		return err
	}
	out := bufio.NewWriter(s.file)
	err := read(func(row schema.Row) error {
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(row)))) // the next write repeats an error
		_, err := out.Write(row)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

func (s *spool) close() { _ = s.file.Close() }

func (s *spool) scan(emit func(schema.Row) error) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	in := bufio.NewReader(s.file)
	var row schema.Row
	for {
		size, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		row = slices.Grow(row[:0], int(size))[:size]
		if _, err := io.ReadFull(in, row); err != nil {
			return err
		}
		if err := emit(row); err != nil {
			return err
		}
	}
}
