package property

import (
	"regexp"
	"slices"
	"strings"
)

var matchesNothing = regexp.MustCompile(`$a`)

// Compile returns a regular expression that must match a whole text. One that is refused matches nothing.
func (r Reader) Compile(name, expression string) *regexp.Regexp {
	anchored, err := regexp.Compile(`^(?:` + expression + `)$`)
	if err == nil {
		// The anchors' parentheses would make an expression such as "a)(b" pass.
		_, err = regexp.Compile(expression)
	}
	if err != nil {
		written := strings.TrimPrefix(expression, "(?i)")
		r.Fail(name, "%q is no regular expression that RE2 reads; it has no look-around and no back-references", written)
		return matchesNothing
	}
	return anchored
}

// Patterns is a list of regular expressions for whole names.
type Patterns []*regexp.Regexp

// patternItem is one item of a list. A comma within braces or brackets, or after a backslash, is part of it.
var patternItem = regexp.MustCompile(`(?s)(\\.|\{[^}]*\}|\[[^\]]*\]|[^,])+`)

// Patterns returns a list that ignores case, or nil for a property that isn't set.
func (r Reader) Patterns(name string) Patterns {
	var patterns Patterns
	for _, item := range patternItem.FindAllString(r.Text(name), -1) {
		item = strings.TrimSpace(item)
		if item != "" {
			patterns = append(patterns, r.Compile(name, "(?i)"+item))
		}
	}
	return patterns
}

// Match reports whether any pattern matches.
func (ps Patterns) Match(name string) bool {
	return slices.ContainsFunc(ps, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}

// Selection returns the test that NOUN.include.list and NOUN.exclude.list make.
func (r Reader) Selection(noun string) func(name string) bool {
	include := r.Patterns(noun + ".include.list")
	exclude := r.Patterns(noun + ".exclude.list")
	if include != nil && exclude != nil {
		r.Fail(noun+".exclude.list", "%s.include.list is set too; keep one of them", noun)
	}
	return func(name string) bool { return (include == nil || include.Match(name)) && !exclude.Match(name) }
}
