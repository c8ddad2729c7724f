package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"rowrelay/internal/fault"
	"rowrelay/internal/urlkind"
)

const (
	// A value that is shorter is hidden only between quotes, or a port of 80 would garble every number.
	shortValue = 4
	maxItems   = 100
)

// Mask puts references back in the place of their values, in messages from drivers and servers.
// It is not for passwords: no message has them, and hiding a password such as "postgres" would give it away.
type Mask []maskedValue

type maskedValue struct{ value, reference string }

var (
	anyReference = regexp.MustCompile(`\$\{[^}]*\}`)
	writtenName  = regexp.MustCompile(`(?:[\w[:^ascii:]-]|\$\{[^}]*\})+`)
)

// Add hides the values of some of a setting's references, and the names that the setting builds of them, such as ${NAME}_copy.
func (m *Mask) Add(setting string, values map[string]string) {
	for _, reference := range slices.Sorted(maps.Keys(values)) {
		m.add(reference, values[reference])
	}
	for _, name := range writtenName.FindAllString(setting, -1) {
		references := anyReference.FindAllString(name, -1)
		if values[name] == "" && slices.ContainsFunc(references, func(reference string) bool { return values[reference] != "" }) {
			m.add(name, anyReference.ReplaceAllStringFunc(name, func(reference string) string { return values[reference] }))
		}
	}
}

// add hides a value in the spellings that messages give it. The items of a list are hidden too.
func (m *Mask) add(reference, value string) {
	// Messages name an endpoint by its host in any case.
	if urlKindOf(value).Form == urlkind.Endpoint && Redacted(value) == value {
		return
	}
	for _, item := range append(strings.SplitN(value, ",", maxItems), value) {
		item = strings.TrimSpace(item)
		quoted := strconv.Quote(item)
		spellings := []string{item, quoted[1 : len(quoted)-1], url.PathEscape(item)}
		if len(item) < shortValue {
			*m = append(*m, maskedValue{quoted, `"` + reference + `"`})
			continue
		}
		for _, spelling := range slices.Compact(spellings) {
			*m = append(*m, maskedValue{spelling, reference})
		}
	}
	*m = slices.DeleteFunc(*m, func(v maskedValue) bool { return v.value == `""` })
	// A text may pass through the mask twice.
	*m = m.Keeping(reference)
}

// Keeping returns a mask that leaves a text as it is, even if a hidden value is a part of it.
func (m Mask) Keeping(text string) Mask {
	m = append(slices.Clone(m), maskedValue{text, text})
	slices.SortStableFunc(m, func(a, b maskedValue) int { return cmp.Compare(len(b.value), len(a.value)) })
	return m
}

// Without returns the mask less a value that is shown anyway.
func (m Mask) Without(value string) Mask {
	return slices.DeleteFunc(slices.Clone(m), func(v maskedValue) bool { return strings.Trim(v.value, `"`) == value })
}

// Text hides the values where they stand as whole names, whatever their case.
func (m Mask) Text(text string) string {
	splitsWord := func(at int) bool { return at > 0 && at < len(text) && isInWord(text[at-1]) && isInWord(text[at]) }
	var shown strings.Builder
	for at := 0; at < len(text); {
		found := slices.IndexFunc(m, func(v maskedValue) bool {
			end := at + len(v.value)
			return end <= len(text) && !splitsWord(at) && !splitsWord(end) && strings.EqualFold(text[at:end], v.value)
		})
		if found < 0 {
			shown.WriteByte(text[at])
			at++
			continue
		}
		shown.WriteString(m[found].reference)
		at += len(m[found].value)
	}
	return shown.String()
}

func isInWord(b byte) bool {
	return 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '-' || b >= utf8.RuneSelf
}

// Error returns an error with the same chain, and with the values hidden in its text.
func (m Mask) Error(err error) error {
	if err == nil || m.Text(err.Error()) == err.Error() {
		return err
	}
	found, isFault := errors.AsType[*fault.Error](err)
	if !isFault {
		return maskedError{m.Text(err.Error()), err}
	}
	hidden := &fault.Error{Cause: found.Cause, Cure: m.Text(found.Cure), InSetup: found.InSetup}
	return maskedError{m.Text(err.Error()), errors.Join(hidden, err)}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// Mask hides what the references in a pipeline of rowrelay's own stand for.
// Of the node's own settings it hides only the secrets, so that a cure works as it is printed.
func (p Pipeline) Mask() (mask Mask) {
	mask.addURL(p.Source.URL, p.Source.allowance.on(p.Source.route))
	for _, t := range p.Targets {
		allowance := t.allowance.on(t.route)
		mask.addURL(t.URL, allowance)
		if allowance != nil {
			r := resolver{allowance: allowance, seen: map[string]string{}}
			r.text(new(t.CAFile))
			mask.Add(t.CAFile, r.seen)
		}
	}
	return mask
}

func (m *Mask) addURL(template string, allowance *Allowance) {
	r := resolver{allowance: allowance, seen: map[string]string{}}
	resolved := r.url(template)
	if allowance == nil {
		maps.DeleteFunc(r.seen, func(_, value string) bool { return !IsSecretIn(resolved, value) })
	}
	m.Add(template, r.seen)
}

// Inert returns a URL with nothing in it that a pipeline would resolve: each reference loses its "$".
func Inert(url string) string {
	return reference.ReplaceAllStringFunc(url, func(found string) string { return found[1:] })
}
