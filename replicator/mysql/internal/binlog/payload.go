package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema/binread"
)

// payload inflates a compressed transaction as it comes off the network, so
// that only one of its events is in memory at a time.
type payload struct {
	open      bool
	header    header
	checksums bool
	source    packetReader
	inflater  *zstd.Decoder
	events    *bufio.Reader
	event     bytes.Buffer
}

func (p *payload) begin(conn *wire.Conn, h header, chunk []byte, more, checksums bool) (err error) {
	fields := binread.New(chunk[headerSize:])
	compression := uint64(replication.ZSTD)
	for kind := wire.ReadInt(&fields); kind != replication.OTW_PAYLOAD_HEADER_END_MARK; kind = wire.ReadInt(&fields) {
		value := binread.New(wire.ReadString(&fields))
		if kind == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			compression = wire.ReadInt(&value)
		}
	}
	if err := fields.Err(wire.ErrMalformed); err != nil {
		return err
	}
	start := len(chunk) - fields.Len()
	p.open = true
	p.header = h
	p.checksums = checksums
	p.source = packetReader{conn: conn, chunk: fields.Rest(), more: more}
	p.source.sum = crc32.ChecksumIEEE(chunk[:start])
	p.source.left = int64(h.size) - int64(start)
	if checksums {
		p.source.left -= checksumSize
	}
	if p.inflater == nil {
		p.inflater, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return err
		}
		p.events = bufio.NewReaderSize(nil, 64<<10)
	}
	if compression == replication.NONE {
		p.events.Reset(&p.source)
		return nil
	}
	p.events.Reset(p.inflater)
	return p.inflater.Reset(&p.source)
}

// next returns an event. The last one, the commit, comes only once the checksum has been checked.
func (p *payload) next() (header, []byte, error) {
	data, err := p.events.Peek(headerSize)
	if err != nil {
		return header{}, nil, err
	}
	h := parseHeader(data)
	if h.size < headerSize {
		return h, nil, wire.ErrMalformed
	}
	p.event.Reset()
	if p.event.Cap() > 4<<20 {
		p.event = bytes.Buffer{}
	}
	if _, err := io.CopyN(&p.event, p.events, int64(h.size)); err != nil {
		return h, nil, err
	}
	_, err = p.events.Peek(1)
	if errors.Is(err, io.EOF) {
		p.open = false
		err = p.finish()
	}
	return h, p.event.Bytes()[headerSize:], err
}

func (p *payload) finish() error {
	sum := p.source.sum
	p.source.left = checksumSize + 1 // one too many, so as to reach the packet's end
	trailer, err := io.ReadAll(&p.source)
	p.source.sum = sum
	if err == nil && p.checksums && (len(trailer) != checksumSize || binary.LittleEndian.Uint32(trailer) != sum) {
		return errChecksum
	}
	return err
}

func (p *payload) close() {
	if p.inflater != nil {
		p.inflater.Close()
	}
}

// packetReader reads the next bytes of a packet, across its pieces, and sums them.
type packetReader struct {
	conn  *wire.Conn
	chunk []byte
	more  bool
	left  int64
	sum   uint32
}

func (r *packetReader) Read(p []byte) (n int, err error) {
	if len(r.chunk) == 0 && r.more && r.left > 0 {
		r.chunk, r.more, err = r.conn.Chunk()
		if err != nil {
			return 0, err
		}
	}
	if len(r.chunk) == 0 || r.left <= 0 {
		return 0, io.EOF
	}
	n = copy(p, r.chunk[:min(int64(len(r.chunk)), r.left)])
	r.chunk = r.chunk[n:]
	r.left -= int64(n)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, p[:n])
	return n, nil
}
