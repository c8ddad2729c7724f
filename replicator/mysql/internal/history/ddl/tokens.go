package ddl

import (
	"slices"
	"strings"

	"rowrelay/schema"
)

// is reports whether the token is one of these keywords or symbols.
func (t token) is(words ...string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) &&
		slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.text) })
}

func (t token) isName() bool { return t.kind == wordToken || t.kind == quotedToken }

// tokens is what is left of a statement or clause. Its methods take from the front.
type tokens []token

func (ts tokens) at(i int) token {
	if i < len(ts) {
		return ts[i]
	}
	return token{}
}

func (ts tokens) startsWith(words ...string) bool {
	for i, word := range words {
		if !ts.at(i).is(word) {
			return false
		}
	}
	return true
}

func (ts *tokens) next() token {
	first := ts.at(0)
	*ts = (*ts)[min(1, len(*ts)):]
	return first
}

// take takes these words if they all come next.
func (ts *tokens) take(words ...string) bool {
	if !ts.startsWith(words...) {
		return false
	}
	*ts = (*ts)[len(words):]
	return true
}

// takeAny takes one of these words if it comes next.
func (ts *tokens) takeAny(words ...string) bool {
	if !ts.at(0).is(words...) {
		return false
	}
	ts.next()
	return true
}

func (ts *tokens) optional() bool { return ts.take("IF", "EXISTS") || ts.take("IF", "NOT", "EXISTS") }

// group takes a parenthesis if one comes next, and returns what is inside.
func (ts *tokens) group() (inside tokens, found bool) {
	if !ts.take("(") {
		return nil, false
	}
	inside = ts.until(func(rest tokens) bool { return rest.startsWith(")") })
	ts.next()
	return inside, true
}

// until takes tokens up to the first place outside parentheses where stop is true.
func (ts *tokens) until(stop func(rest tokens) bool) tokens {
	all := *ts
	var depth, i int
	for ; i < len(all) && (depth > 0 || !stop(all[i:])); i++ {
		if all[i].is("(") {
			depth++
		} else if all[i].is(")") {
			depth--
		}
	}
	*ts = all[i:]
	return all[:i:i]
}

func (ts *tokens) untilAny(words ...string) tokens {
	return ts.until(func(rest tokens) bool { return rest.at(0).is(words...) })
}

// list splits at the commas outside parentheses.
func (ts tokens) list() (items []tokens) {
	for len(ts) > 0 {
		items = append(items, ts.untilAny(","))
		ts.next()
	}
	return items
}

func (ts *tokens) tableName() schema.Name {
	ts.take(".")
	name := schema.Name{Local: ts.next().text}
	if ts.take(".") {
		name = schema.Name{Namespace: name.Local, Local: ts.next().text}
	}
	return name
}

// skipWait passes MariaDB's limit on waiting for a lock.
func (ts *tokens) skipWait() {
	if ts.take("WAIT") {
		ts.next()
	}
	ts.take("NOWAIT")
}

// setting consumes the value of an option.
func (ts *tokens) setting() string {
	ts.take("=")
	return strings.ToLower(ts.next().text)
}

// encoding takes a character set or a collation if one comes next.
func (ts *tokens) encoding(e *Encoding) bool {
	switch {
	case ts.take("CHARSET"), ts.take("CHARACTER", "SET"), ts.take("CHAR", "SET"):
		e.Charset = ts.setting()
	case ts.take("COLLATE"):
		e.Collation = ts.setting()
	default:
		return false
	}
	return true
}

// String is for the parser, which gets no value: those are taken out beforehand.
func (ts tokens) String() string {
	var text strings.Builder
	for _, t := range ts {
		switch t.kind {
		case quotedToken:
			text.WriteString("`" + strings.ReplaceAll(t.text, "`", "``") + "`")
		case stringToken, binaryToken:
			text.WriteString("''")
		default:
			text.WriteString(t.text)
		}
		text.WriteByte(' ')
	}
	return text.String()
}

// raw is text for the parser.
func raw(text string) token { return token{symbolToken, text} }

// identifier quotes a name, since the parser reserves words that the servers don't.
func identifier(name string) token { return token{quotedToken, name} }
