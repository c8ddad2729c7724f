package mydb

import (
	"errors"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// The server's error numbers.
const (
	ErrDatabaseDenied    = 1044
	ErrLoginDenied       = 1045
	ErrNoDatabase        = 1049
	ErrNoColumn          = 1054
	ErrSyntax            = 1064
	ErrTableDenied       = 1142
	ErrColumnDenied      = 1143
	ErrNoTable           = 1146
	ErrLockTimeout       = 1205
	ErrDeadlock          = 1213
	ErrPrivilegeDenied   = 1227
	ErrBinlog            = 1236
	ErrDefinitionChanged = 1412

	errServerFull        = 1040
	errLongName          = 1059
	errBadName           = 1103
	errHostDenied        = 1130
	errInitConnect       = 1184
	errUserFull          = 1203
	errAccountLimit      = 1226
	errBadText           = 1300
	errNoTrigger         = 1360
	errNoPasswordDenied  = 1698
	errMustResetPassword = 1820
	errPasswordExpired   = 1862
	errAccountLocked     = 3118
	errTLSRequired       = 3159
	errMariaDBLocked     = 4151
)

// ErrorNumber returns the server's number for an error, or 0 if it isn't the server's.
func ErrorNumber(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Number
	}
	return 0
}

// IsError reports whether err is the server's, with one of these numbers.
func IsError(err error, numbers ...uint16) bool {
	return err != nil && slices.Contains(numbers, ErrorNumber(err))
}

// IsMissing reports whether the server has no such table, or not even its database.
func IsMissing(err error) bool { return IsError(err, ErrNoTable, ErrNoDatabase) }

// IsReadDenied reports whether the user may not read a table, or some of its columns.
func IsReadDenied(err error) bool {
	return IsError(err, ErrDatabaseDenied, ErrTableDenied, ErrColumnDenied)
}
