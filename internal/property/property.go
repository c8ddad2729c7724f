// Package property reads the settings of a Kafka Connect connector, and gathers what is wrong with them by name.
package property

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Problem is what is wrong with one property.
type Problem struct{ Name, Message string }

func (p Problem) String() string { return p.Name + ": " + p.Message }

// Problems is an error that lists all that is wrong.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "; ")
}

// ProblemsIn returns those in an error's chain, or nil. Changing one changes the error.
func ProblemsIn(err error) Problems {
	problems, _ := errors.AsType[Problems](err)
	return problems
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
	*r.problems = append(*r.problems, ProblemsIn(other)...)
	return r.Err()
}

// Values returns all the properties.
func (r Reader) Values() map[string]string { return r.values }

// Fail notes a problem.
func (r Reader) Fail(name, format string, arguments ...any) {
	*r.problems = append(*r.problems, Problem{r.prefix + name, fmt.Sprintf(format, arguments...)})
}

// Names returns the names of the properties that have a value, in order, without the prefix.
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

// List returns the items between commas. The names are as for Text.
func (r Reader) List(names ...string) []string { return Items(r.Text(names...)) }

// Items returns the items between a text's commas, without spaces around them, and without empty ones.
func Items(list string) []string {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// PEMFile returns the path of a store of certificates, and refuses one in any of Java's own formats.
func (r Reader) PEMFile(name string) string {
	path := r.Text(name)
	if slices.Contains([]string{".jks", ".p12", ".pfx"}, strings.ToLower(filepath.Ext(path))) {
		r.Fail(name, "Java's key stores are not supported; export it to a PEM file, and name that")
	}
	return path
}

// Refuse notes a problem if a property is set to anything but one of the harmless values.
func (r Reader) Refuse(name, instead string, harmless ...string) {
	if value := r.Text(name); value != "" && !slices.Contains(harmless, strings.ToLower(value)) {
		r.Fail(name, "rowrelay doesn't support it, and ignoring it would change the data; %s", instead)
	}
}
