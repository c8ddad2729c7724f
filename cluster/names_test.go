package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// zone is a name server in memory, with one IPv4 address for every name, or none.
type zone struct{ address atomic.Pointer[net.IP] }

// names answers for the whole test binary. Only TestNamesAreResolvedAtEachDial dials a name.
var names zone

func TestMain(m *testing.M) {
	net.DefaultResolver = names.resolver()
	m.Run()
}

func (z *zone) resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go z.answer(far)
		return near, nil
	}}
}

// answer takes one query, framed as over TCP (RFC 1035, section 4).
func (z *zone) answer(c net.Conn) {
	const headerBytes, typeA, noSuchName = 12, 1, 3
	defer c.Close()
	var size uint16
	if binary.Read(c, binary.BigEndian, &size) != nil {
		return
	}
	query := make([]byte, size)
	if _, err := io.ReadFull(c, query); err != nil {
		return
	}
	question := query[headerBytes:]
	question = question[:bytes.IndexByte(question, 0)+5]
	reply := slices.Concat(query[:2], []byte{0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, question)
	if address := z.address.Load(); address == nil {
		reply[3] |= noSuchName
	} else if question[len(question)-3] == typeA {
		reply[7] = 1
		reply = slices.Concat(reply, []byte{0xc0, headerBytes, 0, typeA, 0, 1, 0, 0, 0, 60, 0, 4}, address.To4())
	}
	_, _ = c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
}

func TestNamesAreResolvedAtEachDial(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a", "b")
	a, b := r.nodes[0], r.nodes[1]
	_, port, _ := net.SplitHostPort(b.config.Listen)
	a.config.Peers["b"] = "node-b.invalid.:" + port
	names.address.Store(nil)
	a.start()
	b.start()
	a.awaitProblem("no such host")
	names.address.Store(new(net.IPv4(127, 0, 0, 1)))
	r.awaitVoters(2)
	r.write(1, 10)

	b.stop()
	names.address.Store(nil)
	b.start()
	eventually(t, "the name is looked up again", func() bool {
		return strings.Contains(a.Status(t.Context()).Members[1].Error, "no such host")
	})
	names.address.Store(new(net.IPv4(127, 0, 0, 1)))
	r.write(1, 10)
	r.check()
}
