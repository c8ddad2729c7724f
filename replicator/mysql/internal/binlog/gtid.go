package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"rowrelay/replicator/mysql/internal/wire"
)

// GTID names a transaction on every server that has it. The zero one is that of
// an anonymous transaction.
type GTID struct {
	// Source and Tag are MySQL's.
	Source uuid.UUID
	Tag    string
	// Domain and Server are MariaDB's.
	Domain, Server uint32
	Number         uint64
}

// Append adds the GTID as its server prints it.
func (g GTID) Append(dst []byte) []byte {
	switch {
	case g.Number == 0:
		return dst
	case g.Source == uuid.Nil:
		dst = append(strconv.AppendUint(dst, uint64(g.Domain), 10), '-')
		dst = append(strconv.AppendUint(dst, uint64(g.Server), 10), '-')
	default:
		dst = append(append(dst, g.Source.String()...), ':')
		if g.Tag != "" {
			dst = append(append(dst, g.Tag...), ':')
		}
	}
	return strconv.AppendUint(dst, g.Number, 10)
}

// GTIDSet is the transactions up to some place.
type GTIDSet interface {
	Add(GTID)
	// Append adds the set in a form that its server and [ParseGTIDSet] read.
	Append(dst []byte) []byte
	dump(conn *wire.Conn, serverID uint32) error
}

// ParseGTIDSet reads MySQL's gtid_executed, or MariaDB's gtid_binlog_pos.
func ParseGTIDSet(text string, mariaDB bool) (GTIDSet, error) {
	if mariaDB {
		set, err := parseDomains(text)
		return &set, err
	}
	set := &intervalSet{older: protocol.NewMysqlGTIDSet()}
	for _, part := range splitGTIDs(text) {
		if err := set.older.Update(part); err != nil {
			return nil, fmt.Errorf("parse the GTID set %q: %w", part, err)
		}
	}
	set.text = set.older.String()
	return set, nil
}

func splitGTIDs(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
}

// intervalSet is MySQL's. It keeps the latest run of numbers apart, so that the
// next in the run costs one addition.
type intervalSet struct {
	older protocol.MysqlGTIDSet
	text  string // older, and then the run's first GTID
	last  GTID   // the run's last, or zero
}

func (s *intervalSet) Add(g GTID) {
	next := s.last
	next.Number++
	if g != next {
		s.fold()
		if s.text != "" {
			s.text += ","
		}
		s.text += string(g.Append(nil))
	}
	s.last = g
}

func (s *intervalSet) fold() {
	if s.last.Number != 0 {
		whole := string(s.Append(nil))
		_ = s.older.Update(whole[strings.LastIndexByte(whole, ',')+1:]) // our own text
		s.text = s.older.String()
		s.last = GTID{}
	}
}

func (s *intervalSet) Append(dst []byte) []byte {
	dst = append(dst, s.text...)
	if s.last.Number != 0 {
		dst = strconv.AppendUint(append(dst, '-'), s.last.Number, 10)
	}
	return dst
}

func (s *intervalSet) dump(conn *wire.Conn, serverID uint32) error {
	s.fold()
	set := s.older.Encode()
	body := []byte{0, 0} // no flags
	body = binary.LittleEndian.AppendUint32(body, serverID)
	body = binary.LittleEndian.AppendUint32(body, 0) // no file
	body = binary.LittleEndian.AppendUint64(body, firstOffset)
	body = binary.LittleEndian.AppendUint32(body, uint32(len(set)))
	return conn.Send(protocol.COM_BINLOG_DUMP_GTID, append(body, set...))
}

// domainSet is MariaDB's: the last transaction of each domain.
type domainSet []GTID

// IsAhead reports whether one of MariaDB's positions has a domain that another lacks, or a higher number in one.
func IsAhead(position, other string) (bool, error) {
	ours, err := parseDomains(position)
	if err != nil {
		return false, err
	}
	theirs, err := parseDomains(other)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(ours, func(our GTID) bool {
		return !slices.ContainsFunc(theirs, func(their GTID) bool { return our.Domain == their.Domain && our.Number <= their.Number })
	}), nil
}

func parseDomains(text string) (domainSet, error) {
	parts := splitGTIDs(text)
	set := make(domainSet, len(parts))
	for i, part := range parts {
		if _, err := fmt.Sscanf(part, "%d-%d-%d", &set[i].Domain, &set[i].Server, &set[i].Number); err != nil {
			return nil, fmt.Errorf("parse the GTID %q: %w", part, err)
		}
	}
	return set, nil
}

func (s *domainSet) Add(g GTID) {
	if i := slices.IndexFunc(*s, func(old GTID) bool { return old.Domain == g.Domain }); i >= 0 {
		(*s)[i] = g
	} else {
		*s = append(*s, g)
	}
}

func (s *domainSet) Append(dst []byte) []byte {
	for i, g := range *s {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = g.Append(dst)
	}
	return dst
}

func (s *domainSet) dump(conn *wire.Conn, serverID uint32) error {
	if err := conn.Exec(fmt.Sprintf("SET @slave_connect_state = '%s', @slave_gtid_strict_mode = 1", s.Append(nil))); err != nil {
		return err
	}
	return dumpFile(conn, serverID, "", firstOffset)
}
