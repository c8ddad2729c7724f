package pgdb

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"
)

// preparingPassword changes settings so that SCRAM gets the password as libpq prepares it, and any other method the raw one.
// The driver prepares it by PRECIS, which keeps µ and ² where the server's SASLprep replaces them.
func preparingPassword(config *pgx.ConnConfig) *pgx.ConnConfig {
	raw := config.Password
	if !strings.ContainsFunc(raw, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return config
	}
	var live *pgconn.Config // the driver's own copy
	config.AfterNetConnect = func(_ context.Context, attempt *pgconn.Config, conn net.Conn) (net.Conn, error) {
		live = attempt
		return conn, nil
	}
	build := config.BuildFrontend
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return build(&loginReader{Reader: r, password: &live.Password, raw: raw}, w)
	}
	return config
}

// loginReader sets the password for the method that the server asks for, just before the driver learns of it.
type loginReader struct {
	io.Reader
	password *string
	raw      string
	// unparsed is what has come of the messages up to the first request. With it, asked is set.
	unparsed []byte
	asked    bool
	restored bool
}

func (r *loginReader) Read(into []byte) (int, error) {
	if r.asked && !r.restored {
		*r.password = r.raw
		r.restored = true
	}
	n, err := r.Reader.Read(into)
	if !r.asked {
		r.unparsed = append(r.unparsed, into[:n]...)
		r.findRequest()
	}
	return n, err
}

func (r *loginReader) findRequest() {
	const header = 5 // a type, and a length that counts itself
	for len(r.unparsed) >= header+4 && !r.asked {
		size := 1 + int(binary.BigEndian.Uint32(r.unparsed[1:]))
		if size > len(r.unparsed) {
			return
		}
		r.asked = r.unparsed[0] == 'R'
		if r.asked && binary.BigEndian.Uint32(r.unparsed[header:]) == pgproto3.AuthTypeSASL {
			*r.password = verbatim(saslprep(r.raw))
		}
		r.unparsed = r.unparsed[size:]
	}
}

// saslprep is PostgreSQL's pg_saslprep. Unlike RFC 4013, that makes a zero-width space a space,
// looks for what is prohibited before it normalizes, and takes a password that fails as it is.
func saslprep(password string) string {
	mapped := strings.Map(func(r rune) rune {
		if stringprep.TableC1_2.Contains(r) {
			return ' '
		}
		if _, dropped := stringprep.TableB1.Map(r); dropped || r == mongolianSoftHyphen {
			return -1
		}
		return r
	}, password)
	checks := stringprep.Profile{Prohibits: stringprep.SASLprep.Prohibits, CheckBiDi: true}
	_, err := checks.Prepare(mapped)
	if err != nil || mapped == "" || !utf8.ValidString(password) {
		return password
	}
	return norm.NFKC.String(mapped)
}

// mongolianSoftHyphen is in table B.1 of RFC 3454.
const mongolianSoftHyphen = '\u1806'

// verbatim returns the same HMAC key in a form that the driver won't prepare again, since it has a control character.
// HMAC hashes a key that is longer than a block, and pads it with zeros (RFC 2104).
func verbatim(key string) string {
	if len(key) > sha256.BlockSize {
		sum := sha256.Sum256([]byte(key))
		key = string(sum[:])
	}
	if len(key) == sha256.BlockSize {
		return key
	}
	return key + "\x00"
}
