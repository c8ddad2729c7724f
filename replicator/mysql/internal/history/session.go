package history

import (
	"context"
	"database/sql"
	"strings"
	"time"
	"unicode/utf8"

	"rowrelay/internal/codec/mysql/charsets"
	"rowrelay/replicator/mysql/internal/history/ddl"
)

// session is the setting in which the server read a statement.
type session struct {
	*server
	status ddl.Status
	// client and connection are the session's character sets.
	client, connection string
	start              time.Time
	// rewritten says that the server wrote the text, with "?" for some characters.
	rewritten bool
	// convertZone moves a wall-clock time of whole seconds between zones. It
	// returns "" if it can't.
	convertZone func(clock, from, to string) string
}

// plainSession is the session of this package's own queries.
func (s *server) plainSession() *session {
	return &session{
		server: s, client: "utf8mb4", connection: "utf8mb4", status: ddl.Status{TimeZone: utc, Mode: ddl.ANSIQuotes},
		convertZone: func(clock, _, _ string) string { return clock },
	}
}

const utc = "+00:00"

func (s *session) dialect() ddl.Dialect {
	return ddl.Dialect{MariaDB: s.mariaDB, Version: s.version, Mode: s.status.Mode}
}

// askZone has the server convert a time, since only it knows what SYSTEM or a name means.
func askZone(ctx context.Context, conn Conn, clock, from, to string) (string, error) {
	if from == to {
		return clock, nil
	}
	var converted sql.NullString
	const query = `SELECT CAST(CONVERT_TZ(CAST(? AS DATETIME), ?, ?) AS CHAR)`
	err := each(ctx, conn, query, []any{clock, from, to}, []any{&converted}, nil)
	return converted.String, err
}

// passesThrough reports whether statements in a character set are read as they are.
func passesThrough(charset string) bool {
	return charset == "binary" || strings.HasPrefix(charset, "utf8")
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}

// decode turns bytes into UTF-8. It is exact if encode gives them back.
func decode(data, charset string) (text string, exact bool) {
	if charset == "binary" {
		return data, true
	}
	set, err := charsets.Named(charset)
	if err != nil {
		return data, false
	}
	converted, _ := set.AppendUTF8(nil, []byte(data))
	back, _ := encode(string(converted), charset)
	return string(converted), back == data
}

func encode(text, charset string) (data string, exact bool) {
	if charset == "binary" {
		return text, true
	}
	set, err := charsets.Named(charset)
	if err != nil {
		return text, false
	}
	converted, exact := set.AppendEncoded(nil, []byte(text))
	return string(converted), exact && utf8.ValidString(text)
}

// text returns a literal's characters as a column in that character set takes
// them: in UTF-8, or for "binary" as bytes.
func (s *session) text(l ddl.Literal, charset string) (text string, exact bool) {
	data := l.Text
	from := "binary"
	if l.Form == ddl.String {
		from = s.client
		if !passesThrough(from) {
			data, _ = encode(data, from) // the statement as a whole was decoded exactly
		}
		if l.Charset == "" && s.connection != from && (!isASCII(data) || charset == "binary") {
			return "", false
		}
	}
	if l.Charset != "" {
		from = modern(l.Charset)
	}
	if from == "binary" || charset == "binary" {
		from = charset
	}
	text, exact = decode(data, from)
	_, fits := encode(text, charset)
	return text, exact && fits && (l.Form == ddl.String || l.Form == ddl.Binary)
}
