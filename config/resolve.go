package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"strings"
)

var reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*|file:[^}]+)\}`)

func startsWithReference(text string) bool { return strings.HasPrefix(text, "${") }

// resolver replaces ${NAME} by the environment's value and ${file:PATH} by a file's. A value is never searched for more references.
type resolver struct {
	allowance *Allowance
	// seen, if set, gets the values that aren't a URL's password, by their references.
	seen map[string]string
	// err is the first failure, unless a later one is about what isn't allowed.
	err error
}

func (r *resolver) fail(err error) {
	if r.err == nil || errors.Is(err, ErrNotAllowed) && !errors.Is(r.err, ErrNotAllowed) {
		r.err = err
	}
}

// lookUp takes a file's content without a byte order mark or spaces around it.
func (r *resolver) lookUp(name string) (string, error) {
	path, isFile := strings.CutPrefix(name, "file:")
	if !isFile {
		return r.allowance.Getenv(name)
	}
	content, err := r.allowance.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), err
}

// expand replaces each reference by what render makes of its value. Render also gets the reference, and its offset in the template.
func (r *resolver) expand(template string, render func(at int, reference, value string) string) string {
	var text strings.Builder
	done := 0
	for _, span := range reference.FindAllStringIndex(template, -1) {
		found := template[span[0]:span[1]]
		value, err := r.lookUp(found[len("${") : len(found)-len("}")])
		r.fail(err)
		text.WriteString(template[done:span[0]])
		text.WriteString(render(span[0], found, value))
		done = span[1]
	}
	return text.String() + template[done:]
}

// remember adds to seen.
func (r *resolver) remember(reference, value string) {
	if r.seen != nil {
		r.seen[reference] = value
	}
}

// text resolves texts in place.
func (r *resolver) text(texts ...*string) {
	for _, text := range texts {
		*text = r.expand(*text, func(_ int, reference, value string) string {
			r.remember(reference, value)
			return value
		})
	}
}

// url escapes what lands in the user or the password, so that any password works as it is.
func (r *resolver) url(template string) string {
	// The references are blanked out, since a path may have any of the characters that divide a URL.
	shape := reference.ReplaceAllStringFunc(template, func(found string) string { return strings.Repeat("x", len(found)) })
	address, _, _ := strings.Cut(shape, "?")
	loginStart := strings.Index(address, "://")
	loginEnd := strings.LastIndexByte(address, '@')
	return r.expand(template, func(at int, reference, value string) string {
		inLogin := loginStart >= 0 && loginStart < at && at < loginEnd
		isPassword := inLogin && strings.Contains(shape[loginStart+1:at], ":") || strings.HasSuffix(shape[:at], "password=")
		if !isPassword {
			r.remember(reference, value)
		}
		if inLogin {
			return url.User(value).String()
		}
		return value
	})
}

// address resolves a URL to connect to, and has the allowance check it.
func (r *resolver) address(template string) string {
	resolved := r.url(template)
	checked, err := r.allowance.CheckURL(resolved)
	r.fail(err)
	return cmp.Or(checked, resolved)
}

// values returns a map with its values resolved.
func (r *resolver) values(templates map[string]string) map[string]string {
	resolved := maps.Clone(templates)
	for key, value := range resolved {
		r.text(&value)
		resolved[key] = value
	}
	return resolved
}

// Resolve fills in the source's references.
func (s Source) Resolve() (Source, error) {
	r := resolver{allowance: s.allowance.on(s.route)}
	s.URL = r.address(s.URL)
	return s, r.err
}

// Resolve fills in the target's references.
func (t Target) Resolve() (Target, error) {
	r := resolver{allowance: t.allowance.on(t.route)}
	t.URL = r.address(t.URL)
	t.Headers = r.values(t.Headers)
	r.text(&t.Username, &t.Password, &t.BearerToken, &t.CAFile)
	r.fail(r.allowance.checkAuthority("ca_file", t.CAFile))
	return t, r.err
}

// resolveURL fills in the references in the target's URL alone. After an error its start may still show the kind.
func (t Target) resolveURL() (string, error) {
	r := resolver{allowance: t.allowance.on(t.route)}
	resolved := r.url(t.URL)
	return resolved, r.err
}

// Inert returns a URL with nothing in it that a pipeline would resolve: each reference loses its "$".
func Inert(url string) string {
	return reference.ReplaceAllStringFunc(url, func(found string) string { return found[1:] })
}
