// Package property reads the settings of a Kafka Connect connector, and gathers what is wrong with them by name.
package property

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Problem is what is wrong with one property.
type Problem struct{ Name, Message string }

func (p Problem) String() string { return p.Name + ": " + p.Message }

// Problems is an error.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "; ")
}

// Reader reads the properties under a prefix. A bad value is noted, and read as the default.
type Reader struct {
	values   map[string]string
	prefix   string
	problems *Problems
}

// NewReader reads a connector's properties.
func NewReader(values map[string]string) Reader {
	return Reader{values: values, problems: new(Problems)}
}

// Under returns a Reader for names that start with a prefix. It shares the problems.
func (r Reader) Under(prefix string) Reader { return Reader{r.values, r.prefix + prefix, r.problems} }

// Err returns the [Problems] so far, or nil.
func (r Reader) Err() error {
	if len(*r.problems) == 0 {
		return nil
	}
	return *r.problems
}

// Join returns the problems so far with those of another Reader's Err, or nil.
func (r Reader) Join(other error) error {
	more, _ := errors.AsType[Problems](other)
	*r.problems = append(*r.problems, more...)
	return r.Err()
}

// Values returns all the properties.
func (r Reader) Values() map[string]string { return r.values }

// Fail notes a problem.
func (r Reader) Fail(name, format string, arguments ...any) {
	*r.problems = append(*r.problems, Problem{r.prefix + name, fmt.Sprintf(format, arguments...)})
}

// Names returns those that have a value, in order, without the prefix.
func (r Reader) Names() (names []string) {
	for _, full := range slices.Sorted(maps.Keys(r.values)) {
		if name, found := strings.CutPrefix(full, r.prefix); found && r.Text(name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// Has reports whether a property is set, if only to nothing.
func (r Reader) Has(name string) bool {
	_, set := r.values[r.prefix+name]
	return set
}

// Raw returns a value with any spaces around it, which a password may have.
func (r Reader) Raw(name string) string { return r.values[r.prefix+name] }

// Text returns the first of the names' values that isn't empty. The later names are older spellings.
func (r Reader) Text(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(r.Raw(name)); value != "" {
			return value
		}
	}
	return ""
}

// Required is Text for a property that must be set.
func (r Reader) Required(name string) string {
	if r.Text(name) == "" {
		r.Fail(name, "a value is required")
	}
	return r.Text(name)
}

// Choice returns one of the choices, in lower case. The first is the default.
func (r Reader) Choice(name string, choices ...string) string {
	value := strings.ToLower(r.Text(name))
	if slices.Contains(choices, value) {
		return value
	}
	if value != "" {
		r.Fail(name, "%q is not supported; use one of %s", r.Text(name), strings.Join(choices, ", "))
	}
	return choices[0]
}

// Bool returns a flag.
func (r Reader) Bool(name string, byDefault bool) bool {
	return r.Choice(name, strconv.FormatBool(byDefault), strconv.FormatBool(!byDefault)) == "true"
}

// Int returns a whole number.
func (r Reader) Int(name string, byDefault int) int {
	if r.Text(name) == "" {
		return byDefault
	}
	n, err := strconv.ParseInt(r.Text(name), 10, 32)
	if err != nil {
		r.Fail(name, "%q is no whole number of 32 bits", r.Text(name))
		return byDefault
	}
	return int(n)
}

// List returns the items between commas.
func (r Reader) List(names ...string) (items []string) {
	for item := range strings.SplitSeq(r.Text(names...), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Refuse notes a problem if a property is set to anything but one of the harmless values.
func (r Reader) Refuse(name, instead string, harmless ...string) {
	if value := r.Text(name); value != "" && !slices.Contains(harmless, strings.ToLower(value)) {
		r.Fail(name, "rowrelay doesn't support it, and ignoring it would change the data; %s", instead)
	}
}

// Compile returns a regular expression that must match a whole text. One that fails matches nothing.
func (r Reader) Compile(name, expression string) *regexp.Regexp {
	compiled, err := regexp.Compile(`^(?:` + expression + `)$`)
	if _, alone := regexp.Compile(expression); err != nil || alone != nil {
		r.Fail(name, "%q is no regular expression that RE2 reads; it has no look-around and no back-references", strings.TrimPrefix(expression, "(?i)"))
		return regexp.MustCompile(`$a`)
	}
	return compiled
}

// Patterns is a list of regular expressions for whole names, whatever their case.
type Patterns []*regexp.Regexp

// Patterns returns nil for a property that isn't set. A comma within braces, or after a backslash, is part of its pattern.
func (r Reader) Patterns(name string) (patterns Patterns) {
	for _, item := range patternItem.FindAllString(r.Text(name), -1) {
		if item = strings.TrimSpace(item); item != "" {
			patterns = append(patterns, r.Compile(name, "(?i)"+item))
		}
	}
	return patterns
}

var patternItem = regexp.MustCompile(`(?s)(\\.|\{[^}]*\}|\[[^\]]*\]|[^,])+`)

// Match reports whether any pattern matches.
func (ps Patterns) Match(name string) bool {
	return slices.ContainsFunc(ps, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}

// Selection returns the test that NOUN.include.list and NOUN.exclude.list make.
func (r Reader) Selection(noun string) func(name string) bool {
	include, exclude := r.Patterns(noun+".include.list"), r.Patterns(noun+".exclude.list")
	if include != nil && exclude != nil {
		r.Fail(noun+".exclude.list", "%s.include.list is set too; keep one of them", noun)
	}
	return func(name string) bool { return (include == nil || include.Match(name)) && !exclude.Match(name) }
}
