package rowimage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema/binread"
)

// The operations of a difference.
const (
	replaceOp = iota
	insertOp
	removeOp
)

// node is a value that is being edited. Only the containers on an edit's path are opened.
type node struct {
	jsonValue
	key     []byte
	opened  bool
	members []node
}

// appendPatched prints a document after a run of differences, each an
// operation, a path and, unless it removes, a value.
func appendPatched(dst, document, differences []byte) (_ []byte, ok bool) {
	root := node{jsonValue: parseDocument(document)}
	for fields := binread.New(differences); fields.Len() > 0; {
		op := fields.Byte()
		path := wire.ReadString(&fields)
		var value jsonValue
		if op != removeOp {
			value = parseDocument(wire.ReadString(&fields))
		}
		path, rooted := bytes.CutPrefix(path, []byte("$"))
		if fields.Failed() || op > removeOp || !rooted || !root.edit(op, path, value) {
			return dst, false
		}
	}
	p := printer{out: dst, budget: len(document) + len(differences) + 1}
	ok = p.node(&root)
	return p.out, ok
}

func (n *node) isObject() bool { return n.kind <= jsonLargeObject }

func (n *node) isArray() bool { return n.kind == jsonSmallArray || n.kind == jsonLargeArray }

func (n *node) open() bool {
	if n.opened {
		return true
	}
	c, ok := n.container()
	for i := 0; ok && i < c.count; i++ {
		member := node{jsonValue: c.value(i)}
		if c.object {
			member.key, ok = c.key(i)
		}
		n.members = append(n.members, member)
	}
	n.opened = ok
	return ok
}

// leg matches the first step of a path: a quoted key, a bare key, or an index from either end.
var leg = regexp.MustCompile(`^(?:\.("(?:[^"\\]|\\.)*")|\.([^.\["]+)|\[(last)?-?(\d*)\])`)

func (n *node) edit(op byte, path []byte, value jsonValue) bool {
	if len(path) == 0 {
		*n = node{jsonValue: value, key: n.key}
		return op == replaceOp
	}
	step := leg.FindSubmatch(path)
	if step == nil {
		return false
	}
	rest := path[len(step[0]):]
	key := step[2]
	i, _ := strconv.Atoi(string(step[4]))
	var found bool
	switch {
	case path[0] == '.':
		if step[1] != nil {
			var text string
			if json.Unmarshal(step[1], &text) != nil {
				return false
			}
			key = []byte(text)
		}
		if !n.isObject() || !n.open() {
			return false
		}
		i, found = slices.BinarySearchFunc(n.members, key, func(member node, key []byte) int {
			return cmp.Or(cmp.Compare(len(member.key), len(key)), bytes.Compare(member.key, key))
		})
	case !n.isArray(): // any other value is its own first and last element
		return i == 0 && n.edit(op, rest, value)
	case !n.open():
		return false
	default:
		if step[3] != nil {
			i = len(n.members) - 1 - i
		}
		found = i >= 0 && i < len(n.members)
		i = max(0, min(i, len(n.members)))
	}
	switch {
	case len(rest) == 0 && op == insertOp && (n.isArray() || !found):
		n.members = slices.Insert(n.members, i, node{jsonValue: value, key: key})
	case !found:
		return false
	case len(rest) == 0 && op == removeOp:
		n.members = slices.Delete(n.members, i, i+1)
	default:
		return n.members[i].edit(op, rest, value)
	}
	return true
}

func (p *printer) node(n *node) bool {
	if !n.opened {
		return p.value(n.jsonValue, 0)
	}
	p.open(n.isObject())
	for i := range n.members {
		p.member(i, n.isObject(), n.members[i].key)
		if !p.node(&n.members[i]) {
			return false
		}
	}
	p.close(n.isObject())
	return true
}
