package config

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

var reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*|file:[^}]+)\}`)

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

func (r *resolver) lookUp(name string) (string, error) {
	path, isFile := strings.CutPrefix(name, "file:")
	if !isFile {
		return r.allowance.Getenv(name)
	}
	content, err := r.allowance.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")), err
}

// expand gives put each value, with the offset of its reference, and puts in what that returns.
func (r *resolver) expand(template string, put func(at int, reference, value string) string) string {
	var text strings.Builder
	done := 0
	for _, span := range reference.FindAllStringIndex(template, -1) {
		found := template[span[0]:span[1]]
		value, err := r.lookUp(found[2 : len(found)-1])
		r.fail(err)
		text.WriteString(template[done:span[0]] + put(span[0], found, value))
		done = span[1]
	}
	return text.String() + template[done:]
}

func (r *resolver) note(reference, value string) string {
	if r.seen != nil {
		r.seen[reference] = value
	}
	return value
}

func (r *resolver) text(texts ...*string) {
	for _, text := range texts {
		*text = r.expand(*text, func(_ int, reference, value string) string { return r.note(reference, value) })
	}
}

// url escapes what lands in the user or the password, so that any password works as it is.
func (r *resolver) url(template string) string {
	// The references are blanked out, since a path may have any of the characters that divide a URL.
	shape := reference.ReplaceAllStringFunc(template, func(found string) string { return strings.Repeat("x", len(found)) })
	address, _, _ := strings.Cut(shape, "?")
	start, end := strings.Index(address, "://"), strings.LastIndexByte(address, '@')
	return r.expand(template, func(at int, reference, value string) string {
		inLogin := start >= 0 && start < at && at < end
		isPassword := inLogin && strings.Contains(shape[start+1:at], ":") || strings.HasSuffix(shape[:at], "password=")
		if !isPassword {
			r.note(reference, value)
		}
		if inLogin {
			return url.User(value).String()
		}
		return value
	})
}

// address is url for one that is connected to.
func (r *resolver) address(template string) string {
	resolved := r.url(template)
	checked, err := r.allowance.CheckURL(resolved)
	r.fail(err)
	return cmp.Or(checked, resolved)
}

func (r *resolver) values(templates map[string]string) map[string]string {
	resolved := maps.Clone(templates)
	for key, value := range resolved {
		r.text(&value)
		resolved[key] = value
	}
	return resolved
}

// items takes texts with commas apart.
func (a Addresses) items() (items Addresses) {
	for item := range strings.SplitSeq(strings.Join(a, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// with adds the items in a variable.
func (a Addresses) with(variable string) Addresses {
	return append(slices.Clone(a), os.Getenv(variable)).items()
}

// Resolve fills in the node's own references and defaults. Its pipelines keep theirs.
func (n Node) Resolve() (Node, error) {
	var r resolver
	n.Token, n.Auth = cmp.Or(n.Token, os.Getenv("ROWRELAY_TOKEN")), cmp.Or(n.Auth, os.Getenv("ROWRELAY_AUTH"))
	n.LogFormat = cmp.Or(n.LogFormat, os.Getenv("ROWRELAY_LOG_FORMAT"))
	n.LogLevel = cmp.Or(n.LogLevel, os.Getenv("ROWRELAY_LOG_LEVEL"))
	n.AllowedHosts = strings.Fields(strings.Join(n.AllowedHosts.with("ROWRELAY_ALLOWED_HOSTS"), " "))
	n.AllowedVariables = n.AllowedVariables.with("ROWRELAY_ALLOWED_VARIABLES")
	n.AllowedFolders = n.AllowedFolders.with("ROWRELAY_ALLOWED_FOLDERS")
	for i := range n.AllowedFolders {
		r.text(&n.AllowedFolders[i])
	}
	n.AllowedFolders = slices.DeleteFunc(n.AllowedFolders, func(folder string) bool { return folder == "" })
	r.text(&n.TLS.CertFile, &n.TLS.KeyFile)
	r.text(&n.DataDir, &n.Listen, &n.Token, &n.Cluster.Node, &n.Cluster.Listen, &n.Cluster.Secret, &n.Cluster.PreviousSecret)
	n.Kafka.Brokers = Addresses{strings.Join(n.Kafka.Brokers, ",")}
	r.text(&n.Kafka.Brokers[0], &n.Kafka.CAFile, &n.Kafka.Username, &n.Kafka.Password)
	n.Cluster.Peers = r.values(n.Cluster.Peers)
	if r.err != nil {
		return n, r.err
	}
	host, _ := os.Hostname()
	n.Cluster.Node = cmp.Or(strings.TrimSpace(n.Cluster.Node), host, "local")
	n.Listen = strings.TrimSpace(n.Listen)
	n.Connect.ShowPasswords = n.Connect.ShowPasswords || os.Getenv("ROWRELAY_SHOW_PASSWORDS") == "true"
	return n, n.Validate()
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
	t.URL, t.Headers = r.address(t.URL), r.values(t.Headers)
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
