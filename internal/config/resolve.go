package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"strings"

	"rowrelay/internal/fault"
)

var reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*|file:[^}]+)\}`)

// resolver replaces ${NAME} by the environment's value and ${file:PATH} by a file's, and keeps its first failure.
type resolver struct{ err error }

func (r *resolver) expand(text string, escape func(string) string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		if path, isFile := strings.CutPrefix(name, "file:"); isFile {
			content, err := os.ReadFile(path)
			if err != nil && r.err == nil {
				r.err = fault.Setup(err, "put the secret in that file, on every node")
			}
			return escape(strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")))
		}
		value, set := os.LookupEnv(name)
		if !set && r.err == nil {
			r.err = fault.Setup(fmt.Errorf("the environment variable %s is not set", name), "set it for rowrelay, on every node")
		}
		return escape(value)
	})
}

func (r *resolver) text(texts ...*string) {
	for _, text := range texts {
		*text = r.expand(*text, func(value string) string { return value })
	}
}

// url escapes what lands in the user or the password, so that any password works as it is.
func (r *resolver) url(template string) string {
	scheme, rest, hasHost := strings.Cut(template, "://")
	if address, _, _ := strings.Cut(rest, "?"); hasHost && strings.Contains(address, "@") {
		at := strings.LastIndexByte(address, '@')
		template = scheme + "://" + r.expand(rest[:at], func(value string) string { return url.User(value).String() }) + rest[at:]
	}
	r.text(&template)
	return template
}

func (r *resolver) values(templates map[string]string) map[string]string {
	resolved := maps.Clone(templates)
	for key, value := range resolved {
		r.text(&value)
		resolved[key] = value
	}
	return resolved
}

// Resolve fills in the node's own references and defaults. Its pipelines keep theirs.
func (n Node) Resolve() (Node, error) {
	var r resolver
	n.Token, n.Auth = cmp.Or(n.Token, os.Getenv("ROWRELAY_TOKEN")), cmp.Or(n.Auth, os.Getenv("ROWRELAY_AUTH"))
	n.LogFormat = cmp.Or(n.LogFormat, os.Getenv("ROWRELAY_LOG_FORMAT"))
	n.LogLevel = cmp.Or(n.LogLevel, os.Getenv("ROWRELAY_LOG_LEVEL"))
	n.AllowedHosts = strings.FieldsFunc(strings.Join(n.AllowedHosts, ",")+","+os.Getenv("ROWRELAY_ALLOWED_HOSTS"), func(r rune) bool { return r == ',' || r == ' ' })
	r.text(&n.TLS.CertFile, &n.TLS.KeyFile)
	r.text(&n.DataDir, &n.Listen, &n.Token, &n.Cluster.Node, &n.Cluster.Listen, &n.Cluster.Secret)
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
	var r resolver
	s.URL = r.url(s.URL)
	return s, r.err
}

// Resolve fills in the target's references.
func (t Target) Resolve() (Target, error) {
	var r resolver
	t.URL, t.Headers = r.url(t.URL), r.values(t.Headers)
	r.text(&t.Username, &t.Password, &t.BearerToken, &t.CAFile)
	return t, r.err
}
