package ddl

import (
	"encoding/hex"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // an identifier
	stringToken
	numberToken
	binaryToken
	symbolToken
)

// token's text has no quotes or escapes.
type token struct {
	kind tokenKind
	text string
}

var (
	versionComment = regexp.MustCompile(`^/\*(M?)!(\d{5,6})?`)
	number         = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	binaryWord     = regexp.MustCompile(`^0(x[[:xdigit:]]+|b[01]+)$`)
)

type lexer struct {
	Dialect
	rest      string
	inComment bool // inside a version comment that counts
	tokens    tokens
}

// lex returns up to limit tokens. The server accepted the text, so what is
// malformed needs no error: it only must not be read past its end.
func lex(text string, dialect Dialect, limit int) tokens {
	l := lexer{Dialect: dialect, rest: text}
	for l.rest != "" && len(l.tokens) < limit {
		if !l.skip() {
			l.tokens = append(l.tokens, l.token())
		}
	}
	return l.tokens
}

// skip passes one space or comment.
func (l *lexer) skip() bool {
	switch s := l.rest; {
	case s[0] <= ' ' || s[0] == ';':
		l.rest = s[1:]
	case s[0] == '#' || strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
		_, l.rest, _ = strings.Cut(s, "\n")
	case l.inComment && strings.HasPrefix(s, "*/"):
		l.rest = s[2:]
		l.inComment = false
	case strings.HasPrefix(s, "/*"):
		if match := versionComment.FindStringSubmatch(s); match != nil && l.obeys(match[1] != "", match[2]) {
			l.rest = s[len(match[0]):]
			l.inComment = true
		} else {
			_, l.rest, _ = strings.Cut(s[2:], "*/")
		}
	default:
		return false
	}
	return true
}

// obeys reports whether the server runs what a version comment holds. MariaDB skips those for MySQL 5.7 and later.
func (l *lexer) obeys(forMariaDB bool, digits string) bool {
	version, _ := strconv.Atoi(digits)
	if forMariaDB {
		return l.MariaDB && version <= l.Version
	}
	return version <= l.Version && (!l.MariaDB || version < 50700 || version > 99999)
}

func (l *lexer) token() token {
	s := l.rest
	switch {
	case s[0] == '`' || s[0] == '"' && l.Mode&ANSIQuotes != 0:
		return token{quotedToken, l.quoted(false)}
	case s[0] == '\'' || s[0] == '"':
		return token{stringToken, l.quoted(l.Mode&noBackslashEscapes == 0)}
	case len(s) > 1 && s[1] == '\'' && strings.IndexByte("xXbB", s[0]) >= 0:
		l.rest = s[1:]
		return binaryDigits(s[0]|0x20, l.quoted(false))
	}
	word := s[:len(s)-len(strings.TrimLeftFunc(s, inWord))]
	if digits := l.number(); digits != "" && len(digits) >= len(word) {
		l.rest = s[len(digits):]
		return token{numberToken, digits}
	}
	if word == "" {
		l.rest = s[1:]
		return token{symbolToken, s[:1]}
	}
	l.rest = s[len(word):]
	if binaryWord.MatchString(word) {
		return binaryDigits(word[1], word[2:])
	}
	return token{wordToken, word}
}

// number returns the number that comes next, unless it is part of a name such as shop.2024_orders.
func (l *lexer) number() string {
	digits := number.FindString(l.rest)
	if n := len(l.tokens); digits != "" && n > 0 {
		last := l.tokens[n-1]
		if last.is(".") || digits[0] == '.' && last.isName() && !last.is("DEFAULT") {
			return ""
		}
	}
	return digits
}

func inWord(c rune) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

var escaped = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func (l *lexer) quoted(escapes bool) string {
	s := l.rest
	var text []byte
	for i := 1; i < len(s); i++ {
		switch more := i+1 < len(s); {
		case s[i] == '\\' && escapes && more:
			i++
			if meaning, ok := escaped[s[i]]; ok {
				text = append(text, meaning...)
				continue
			}
		case s[i] == s[0] && more && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			l.rest = s[i+1:]
			return string(text)
		}
		text = append(text, s[i])
	}
	l.rest = ""
	return string(text)
}

func binaryDigits(base byte, digits string) token {
	if base == 'x' {
		data, _ := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return token{binaryToken, string(data)}
	}
	data := make([]byte, (len(digits)+7)/8)
	if bits, ok := new(big.Int).SetString(digits, 2); ok {
		bits.FillBytes(data)
	}
	return token{binaryToken, string(data)}
}
