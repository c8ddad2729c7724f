package ddl

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// Status is what a query event says of the session that ran it.
type Status struct {
	Mode Mode
	// These are ids of collations, or 0.
	Client, Connection, Server, UTF8MB4 uint16
	// CharsetDefaults is MariaDB's character_set_collations: from the id of a
	// character set's own default collation to that of the session's.
	CharsetDefaults map[uint16]uint16
	// TimeZone is empty, and Microseconds is -1, unless the statement used them.
	TimeZone     string
	Microseconds int
	// OldTimestamps says that explicit_defaults_for_timestamp was off.
	OldTimestamps bool
	// Undone marks the start or the rollback of MariaDB's ALTER in two phases.
	Undone bool
	// Atomic marks DDL that MySQL committed to its dictionary, as it doesn't one that had nothing to do.
	Atomic bool
}

// The codes of status variables.
const (
	flagsCode              = 0
	modeCode               = 1
	charsetCode            = 4
	timeZoneCode           = 5
	catalogCode            = 6
	invokerCode            = 11
	databasesCode          = 12
	microsecondsCode       = 13
	explicitDefaultsCode   = 16
	xidCode                = 17
	utf8mb4Code            = 18
	mariaMicrosecondsCode  = 128
	mariaAlterCode         = 130
	mariaCollationsCode    = 131
	mariaExplicitDefaults  = 1 << 24
	mariaStartAlter        = 2
	mariaCommitAlter       = 4
	mariaRollbackAlter     = 8
	tooManyDatabasesToList = 254
)

var fixedSizes = map[byte]int{
	flagsCode: 4, modeCode: 8, 3: 4, charsetCode: 6, 7: 2, 8: 2, 9: 8, 10: 4, microsecondsCode: 3,
	explicitDefaultsCode: 1, xidCode: 8, utf8mb4Code: 2, 19: 1, 20: 1, mariaMicrosecondsCode: 3, 129: 8,
}

// ErrUnknownStatus is for a variable of a later server. Those are written
// last, so the ones that are known have been read.
var ErrUnknownStatus = errors.New("unknown status variable")

// ParseStatus reads the status variables of a query event.
func ParseStatus(data []byte, mariaDB bool) (Status, error) {
	s := Status{Microseconds: -1}
	for len(data) > 0 {
		code := data[0]
		data = data[1:]
		size, known := sizeOf(code, data)
		if !known {
			return s, ErrUnknownStatus
		}
		if size > len(data) {
			return s, fmt.Errorf("its status variable %d is cut short", code)
		}
		s.set(code, data[:size], mariaDB)
		data = data[size:]
	}
	return s, nil
}

// sizeOf returns more than len(data) for a value that is cut short.
func sizeOf(code byte, data []byte) (size int, known bool) {
	at := func(i int) int {
		if i < len(data) {
			return int(data[i])
		}
		return 0
	}
	switch code {
	case timeZoneCode, catalogCode:
		return 1 + at(0), true
	case invokerCode:
		return 2 + at(0) + at(1+at(0)), true
	case mariaCollationsCode:
		return 1 + 4*at(0), true
	case mariaAlterCode:
		if at(0)&(mariaCommitAlter|mariaRollbackAlter) != 0 {
			return 9, true
		}
		return 1, true
	case databasesCode:
		size = 1
		for n := at(0); n > 0 && at(0) != tooManyDatabasesToList; n-- {
			end := bytes.IndexByte(data[size:], 0)
			if end < 0 {
				return len(data) + 1, true
			}
			size += end + 1
		}
		return size, true
	}
	size, known = fixedSizes[code]
	return size, known
}

func (s *Status) set(code byte, value []byte, mariaDB bool) {
	order := binary.LittleEndian
	switch code {
	case flagsCode:
		s.OldTimestamps = mariaDB && order.Uint32(value)&mariaExplicitDefaults == 0
	case modeCode:
		s.Mode = Mode(order.Uint64(value))
	case charsetCode:
		s.Client, s.Connection, s.Server = order.Uint16(value), order.Uint16(value[2:]), order.Uint16(value[4:])
	case timeZoneCode:
		s.TimeZone = string(value[1:])
	case microsecondsCode, mariaMicrosecondsCode:
		s.Microseconds = int(order.Uint16(value)) | int(value[2])<<16
	case explicitDefaultsCode:
		s.OldTimestamps = value[0] == 0
	case xidCode:
		s.Atomic = true
	case utf8mb4Code:
		s.UTF8MB4 = order.Uint16(value)
	case mariaAlterCode:
		s.Undone = value[0]&(mariaStartAlter|mariaRollbackAlter) != 0
	case mariaCollationsCode:
		s.CharsetDefaults = map[uint16]uint16{}
		for pairs := value[1:]; len(pairs) > 0; pairs = pairs[4:] {
			s.CharsetDefaults[order.Uint16(pairs)] = order.Uint16(pairs[2:])
		}
	}
}
