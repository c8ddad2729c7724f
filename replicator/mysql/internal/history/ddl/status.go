package ddl

import (
	"errors"
	"fmt"

	"rowrelay/schema/binread"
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
	flagsCode             = 0
	modeCode              = 1
	charsetCode           = 4
	timeZoneCode          = 5
	catalogCode           = 6
	invokerCode           = 11
	databasesCode         = 12
	microsecondsCode      = 13
	explicitDefaultsCode  = 16
	xidCode               = 17
	utf8mb4Code           = 18
	mariaMicrosecondsCode = 128
	mariaAlterCode        = 130
	mariaCollationsCode   = 131
)

// What their values may hold.
const (
	mariaExplicitDefaults  = 1 << 24
	mariaStartAlter        = 2
	mariaCommitAlter       = 4
	mariaRollbackAlter     = 8
	tooManyDatabasesToList = 254
)

// ignoredSizes are the sizes of the other variables that have a fixed one, by their codes.
var ignoredSizes = map[byte]int{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 19: 1, 20: 1, 129: 8}

// ErrUnknownStatus is for a variable of a later server. Those are written
// last, so the ones that are known have been read.
var ErrUnknownStatus = errors.New("unknown status variable")

// ParseStatus reads the status variables of a query event.
func ParseStatus(data []byte, mariaDB bool) (Status, error) {
	s := Status{Microseconds: -1}
	for fields := binread.New(data); fields.Len() > 0; {
		code := fields.Byte()
		next := s
		if !next.read(code, &fields, mariaDB) && !skipVariable(code, &fields) {
			return s, ErrUnknownStatus
		}
		if fields.Failed() {
			return s, fmt.Errorf("its status variable %d is cut short", code)
		}
		s = next
	}
	return s, nil
}

// read takes a variable's value, and reports false for one that it has no use for.
func (s *Status) read(code byte, fields *binread.Reader, mariaDB bool) bool {
	switch code {
	case flagsCode:
		flags := fields.Uint32LE()
		s.OldTimestamps = mariaDB && flags&mariaExplicitDefaults == 0
	case modeCode:
		s.Mode = Mode(fields.Uint64LE())
	case charsetCode:
		s.Client = fields.Uint16LE()
		s.Connection = fields.Uint16LE()
		s.Server = fields.Uint16LE()
	case timeZoneCode:
		s.TimeZone = string(readName(fields))
	case microsecondsCode, mariaMicrosecondsCode:
		s.Microseconds = int(fields.UintLE(3))
	case explicitDefaultsCode:
		s.OldTimestamps = fields.Byte() == 0
	case xidCode:
		fields.Skip(8)
		s.Atomic = true
	case utf8mb4Code:
		s.UTF8MB4 = fields.Uint16LE()
	case mariaAlterCode:
		flags := fields.Byte()
		s.Undone = flags&(mariaStartAlter|mariaRollbackAlter) != 0
		if flags&(mariaCommitAlter|mariaRollbackAlter) != 0 {
			fields.Skip(8) // which start it ends
		}
	case mariaCollationsCode:
		s.CharsetDefaults = map[uint16]uint16{}
		for range fields.Byte() {
			own := fields.Uint16LE()
			s.CharsetDefaults[own] = fields.Uint16LE()
		}
	default:
		return false
	}
	return true
}

// skipVariable reports false if it doesn't know the size of the value.
func skipVariable(code byte, fields *binread.Reader) bool {
	switch code {
	case catalogCode:
		readName(fields)
	case invokerCode:
		readName(fields) // the user
		readName(fields) // the host
	case databasesCode:
		if count := fields.Byte(); count != tooManyDatabasesToList {
			for range count {
				fields.CString()
			}
		}
	default:
		size, known := ignoredSizes[code]
		fields.Skip(size)
		return known
	}
	return true
}

func readName(fields *binread.Reader) []byte { return fields.Bytes(int(fields.Byte())) }
