package wal

import (
	"encoding/binary"
	"io"
	"slices"

	"rowrelay/wal/pebbledb"
)

// An export is every Pebble key in order, each as a frame: the key's length and
// the value's in four bytes each, the key, the value. The storeState among them
// carries the format.
const frameHeaderBytes = 8

func exportedSize(keyBytes, valueBytes int) uint64 {
	return uint64(frameHeaderBytes + keyBytes + valueBytes)
}

// Export streams a Store as it was at one instant, for another's Import.
type Export struct {
	// Stamp is the Store's at that instant.
	Stamp []byte
	// Size is the exact length of the stream.
	Size int64

	disk pebbledb.Disk
	view view
	// head and value are what is still to be read of the current frame.
	head, value []byte
	// valid says that the view is at a key, and started that the first key has been framed.
	valid, started bool
	closed         bool
}

// Export reads no entry until the stream does. The caller must close it.
func (s *Store) Export() (*Export, error) {
	e := &Export{disk: s.disk}
	var err error
	e.view, err = s.view(func(g *generation) error {
		e.Stamp = slices.Clone(g.state.stamp)
		e.Size = int64(g.state.partial.exported)
		for _, l := range g.logs {
			e.Size += int64(l.end.exported - l.trimmed.exported)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = walk(e.view.Iterator, []byte{spaceKeys}, nil, func(key, value []byte) error {
		e.Size += int64(exportedSize(len(key), len(value)))
		return nil
	})
	if err != nil {
		_ = e.Close()
		return nil, e.checkRead(err)
	}
	e.view.SetBounds(nil, nil)
	e.valid = e.view.First()
	return e, nil
}

func (e *Export) Read(into []byte) (int, error) {
	if e.closed {
		return 0, ErrClosed
	}
	if len(e.head)+len(e.value) == 0 {
		if err := e.nextFrame(); err != nil {
			return 0, err
		}
	}
	fromHead := copy(into, e.head)
	fromValue := copy(into[fromHead:], e.value)
	e.head = e.head[fromHead:]
	e.value = e.value[fromValue:]
	return fromHead + fromValue, nil
}

func (e *Export) nextFrame() (err error) {
	if e.started && e.valid {
		e.valid = e.view.Next()
	}
	if !e.valid {
		if err := e.view.Error(); err != nil {
			return e.checkRead(err)
		}
		return io.EOF
	}
	e.value, err = e.view.ValueAndErr()
	if err != nil {
		return e.checkRead(err)
	}
	key := e.view.Key()
	e.head = make([]byte, 0, frameHeaderBytes+len(key))
	e.head = binary.BigEndian.AppendUint32(e.head, uint32(len(key)))
	e.head = binary.BigEndian.AppendUint32(e.head, uint32(len(e.value)))
	e.head = append(e.head, key...)
	e.started = true
	return nil
}

func (e *Export) checkRead(err error) error { return e.disk.CheckRead(e.view.generation.dir, err) }

// Close lets go of the data that the Export kept on disk. It can be called twice.
func (e *Export) Close() error {
	if e.closed {
		return nil
	}
	e.closed = true
	return e.view.Close()
}
