package sqltarget

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonLiteral returns the bookkeeping's JSON as SQL. It has the source's names and values,
// which the target's encoding may lack or count in bytes, so there it is kept in ASCII.
func (s *session) jsonLiteral(text string) string {
	if encoding := s.traits.Types.Encoding; encoding == "" || encoding == "UTF8" {
		return s.conn.Literal(text)
	}
	var ascii strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return s.conn.Literal(ascii.String())
}
