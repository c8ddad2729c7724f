package rowdiff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"rowrelay/schema/binread"
)

const (
	partitions = 256
	chunkSize  = 32 << 10
	// chunkHeader has where the partition's previous chunk is: its offset and its size.
	chunkHeader = 16
)

// spill keeps entries by partition: the latest in memory, and the others in a file that has no name.
type spill struct {
	scratch Scratch
	file    *os.File
	size    int64
	parts   [partitions]struct {
		open []byte
		last extent
		size int64
	}
}

type extent struct{ offset, size int64 }

// Scratch is where a comparison may keep files.
type Scratch struct {
	// Folder is empty for the system's own.
	Folder string
	// Room, if set, fails if the disk must take no more.
	Room func() error
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

func (s *spill) add(partition uint8, e *entry) error {
	p := &s.parts[partition]
	if p.open == nil {
		p.open = make([]byte, chunkHeader, 512)
	}
	before := len(p.open)
	p.open = e.append(p.open)
	p.size += int64(len(p.open) - before)
	if len(p.open) < chunkSize {
		return nil
	}
	binary.LittleEndian.PutUint64(p.open, uint64(p.last.offset))
	binary.LittleEndian.PutUint64(p.open[8:], uint64(p.last.size))
	p.last = extent{offset: s.size, size: int64(len(p.open))}
	s.size += p.last.size
	err := s.write(p.open, p.last.offset)
	p.open = p.open[:chunkHeader]
	if err != nil {
		return fmt.Errorf("keep the rows' hashes on disk: %w", err)
	}
	return nil
}

// write adds a chunk to the file, which ends at offset.
func (s *spill) write(chunk []byte, offset int64) (err error) {
	const checkEvery = 16 << 20
	if s.file == nil {
		s.file, err = os.CreateTemp(s.scratch.Folder, "verify-")
		if err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if s.scratch.Room != nil && offset%checkEvery < chunkSize {
		if err := s.scratch.Room(); err != nil {
			return err
		}
	}
	_, err = s.file.Write(chunk)
	return err
}

// each visits a partition's entries in the order in which they were added. An entry is valid during its visit.
func (s *spill) each(partition int, visit func(*entry)) error {
	var chunks []extent
	var buffer []byte
	read := func(at extent) error {
		buffer = slices.Grow(buffer[:0], int(at.size))[:at.size]
		_, err := s.file.ReadAt(buffer, at.offset)
		return err
	}
	p := &s.parts[partition]
	for at := p.last; at.size > 0; {
		chunks = append(chunks, at)
		if err := read(extent{offset: at.offset, size: chunkHeader}); err != nil {
			return err
		}
		header := binread.New(buffer)
		at.offset = int64(header.Uint64LE())
		at.size = int64(header.Uint64LE())
	}
	var e entry
	visitAll := func(chunk []byte) error {
		entries := binread.New(chunk)
		entries.Skip(chunkHeader) // which a partition that has had no entry lacks
		for entries.Len() > 0 {
			e.read(&entries)
			if entries.Failed() {
				return errors.New("a scratch file of the comparison is damaged; check the data folder's disk")
			}
			visit(&e)
		}
		return nil
	}
	for _, at := range slices.Backward(chunks) {
		if err := read(at); err != nil {
			return err
		}
		if err := visitAll(buffer); err != nil {
			return err
		}
	}
	return visitAll(p.open)
}

// entry sums up a row, or a change of one.
type entry struct {
	effect effect
	seq    uint64
	// key is canonical. label is the key as it was read, if that differs, or the start of a row that has no key.
	key, label []byte
	// hashes has hashSize bytes for each column, which are zero for a value that isn't known.
	hashes []byte
	marks  marks
}

type effect uint8

const (
	put effect = iota
	patch
	remove
)

func (e *entry) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, e.seq<<2|uint64(e.effect))
	for _, field := range [...][]byte{e.key, e.label, e.hashes, e.marks} {
		dst = append(binary.AppendUvarint(dst, uint64(len(field))), field...)
	}
	return dst
}

func (e *entry) read(fields *binread.Reader) {
	head := fields.Uvarint()
	e.seq = head >> 2
	e.effect = effect(head & 3)
	e.key = fields.Counted()
	e.label = fields.Counted()
	e.hashes = fields.Counted()
	e.marks = fields.Counted()
}
