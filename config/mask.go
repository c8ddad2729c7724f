package config

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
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
	// A value shorter than shortValue is hidden only between quotes, or a port of 80 would garble every number.
	shortValue = 4
	// maxItems is how many items of a list are hidden one by one.
	maxItems = 100
)

// Mask puts references back in the place of their values, in messages from drivers and servers.
// It is not for passwords: no message has them, and hiding a password such as "postgres" would give it away.
type Mask []maskedValue

// maskedValue is an entry of a mask. The longest values come first, so that they win over their own parts.
type maskedValue struct{ value, reference string }

var (
	anyReference = regexp.MustCompile(`\$\{[^}]*\}`)
	// writtenName is a name as a setting has it, of word characters and references.
	writtenName = regexp.MustCompile(`(?:[\w[:^ascii:]-]|\$\{[^}]*\})+`)
)

// Add hides some references' values, and the names that a setting builds of them, such as ${NAME}_copy.
func (m *Mask) Add(setting string, values map[string]string) {
	for _, reference := range slices.Sorted(maps.Keys(values)) {
		m.add(reference, values[reference])
	}
	valueOf := func(reference string) string { return values[reference] }
	isHidden := func(reference string) bool { return values[reference] != "" }
	for _, name := range writtenName.FindAllString(setting, -1) {
		if !isHidden(name) && slices.ContainsFunc(anyReference.FindAllString(name, -1), isHidden) {
			m.add(name, anyReference.ReplaceAllStringFunc(name, valueOf))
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
		if len(item) < shortValue {
			*m = append(*m, maskedValue{quoted, `"` + reference + `"`})
			continue
		}
		spellings := []string{item, quoted[1 : len(quoted)-1], url.PathEscape(item)}
		for _, spelling := range slices.Compact(spellings) {
			*m = append(*m, maskedValue{spelling, reference})
		}
	}
	*m = slices.DeleteFunc(*m, func(v maskedValue) bool { return v.value == `""` })
	// A text may pass through the mask twice, and its references must survive that.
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
	isLetter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
	return isLetter || '0' <= b && b <= '9' || b == '_' || b == '-' || b >= utf8.RuneSelf
}

// Error returns an error with the same chain, and with the values hidden in its text.
func (m Mask) Error(err error) error {
	if err == nil {
		return nil
	}
	text := m.Text(err.Error())
	if text == err.Error() {
		return err
	}
	found, isFault := errors.AsType[*fault.Error](err)
	if !isFault {
		return maskedError{text, err}
	}
	// The masked cure comes first in the chain, so callers find that one.
	hidden := &fault.Error{Cause: found.Cause, Cure: m.Text(found.Cure), InSetup: found.InSetup}
	return maskedError{text, errors.Join(hidden, err)}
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

// Logger returns one that hides the values in its messages.
func (m Mask) Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(maskedHandler{logger.Handler(), m})
}

type maskedHandler struct {
	slog.Handler
	mask Mask
}

func (h maskedHandler) Handle(ctx context.Context, record slog.Record) error {
	record.Message = h.mask.Text(record.Message)
	return h.Handler.Handle(ctx, record)
}

func (h maskedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return maskedHandler{h.Handler.WithAttrs(attrs), h.mask}
}

func (h maskedHandler) WithGroup(name string) slog.Handler {
	return maskedHandler{h.Handler.WithGroup(name), h.mask}
}
