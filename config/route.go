package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/urlkind"
)

// Route is a digest of where a source, a target or a connector connects, and of all that it takes from the node to log in.
// So settings from the API that have the same route as some of the node's own send no secret anywhere new. Routes are stored.
type Route string

func routeOf(parts ...string) Route {
	return Route(fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))))
}

// plainDatabase finds a database's name that can't change what the rest of its URL means.
var plainDatabase = regexp.MustCompile(`^([^:]*://(?:\$\{[^}]*\}|[^/?$])*/)[\w.-]*(\?.*)?$`)

// withoutDatabase makes all databases of a server one route.
func withoutDatabase(url string) string {
	if urlKindOf(url).Form != urlkind.Database {
		return url
	}
	return plainDatabase.ReplaceAllString(url, "$1$2")
}

func (s Source) route() Route { return routeOf("source", withoutDatabase(s.URL)) }

func (t Target) route() Route {
	return routeOf("target", withoutDatabase(t.URL), t.Username, t.Password, t.BearerToken, t.CAFile, fmt.Sprintf("%q", t.Headers))
}

// aboutConnecting finds the properties that say where a connector connects, and how.
var aboutConnecting = regexp.MustCompile(`^(connector\.class$|driver\.|database\.|sink\.(type|http\.url)$|producer\.override\.)`)

func (c *Connector) route() Route {
	parts := maps.Clone(c.Properties)
	maps.DeleteFunc(parts, func(name, value string) bool {
		// database.include.list and database.exclude.list only choose tables.
		connects := aboutConnecting.MatchString(name) && !strings.HasSuffix(name, "clude.list")
		return !connects && !strings.Contains(value, "${")
	})
	return routeOf("connector", fmt.Sprintf("%q", parts))
}

// Allowance returns what the connector's properties may use.
func (c *Connector) Allowance() *Allowance { return c.allowance.on(c.route) }

// Owns reports whether the node's own settings have a route.
func (a *Allowance) Owns(route Route) bool { return a == nil || a.own.has(route) }

// on returns the allowance that holds for a route, which is nil if the node's own settings have that route.
func (a *Allowance) on(route func() Route) *Allowance {
	if a == nil || a.Owns(route()) {
		return nil
	}
	return a
}

// Confined returns the pipeline with an allowance on the routes that came over the API, and with none on the others.
func (p Pipeline) Confined(a *Allowance, fromAPI func(Route) bool) Pipeline {
	on := func(route Route) *Allowance {
		if fromAPI(route) {
			return a
		}
		return nil
	}
	p.Source.allowance = on(p.Source.route())
	p.Targets = slices.Clone(p.Targets)
	for i, target := range p.Targets {
		p.Targets[i].allowance = on(target.route())
	}
	if p.Connector != nil {
		p.Connector = new(*p.Connector)
		p.Connector.allowance = on(p.Connector.route())
	}
	return p
}

// Routes returns the pipeline's routes that have no allowance on them, and those that have.
func (p Pipeline) Routes() (free, confined []Route) {
	add := func(route Route, a *Allowance) {
		if a == nil {
			free = append(free, route)
		} else {
			confined = append(confined, route)
		}
	}
	add(p.Source.route(), p.Source.allowance)
	for _, target := range p.Targets {
		add(target.route(), target.allowance)
	}
	if p.Connector != nil {
		add(p.Connector.route(), p.Connector.allowance)
	}
	return free, confined
}

// CheckAllowed refuses a confined pipeline that was applied over the API, and asks for more than it is allowed.
// The stored one has its earlier settings, if any.
func (p Pipeline) CheckAllowed(stored Pipeline) error {
	if p.Connector != nil {
		return errors.New("a connector can't be applied; send it to Kafka Connect's routes")
	}
	if _, err := p.Source.Resolve(); errors.Is(err, ErrNotAllowed) {
		return fmt.Errorf("pipeline %s: source: %w", p.Name, err)
	}
	p.NameTargets()
	for _, target := range p.Targets {
		resolved, err := target.Resolve()
		isNew := !slices.ContainsFunc(stored.Targets, func(t Target) bool { return t.URL == target.URL })
		if isNew && !errors.Is(err, ErrNotAllowed) {
			err = target.allowance.on(target.route).checkNewFile(resolved.URL)
		}
		if errors.Is(err, ErrNotAllowed) {
			return fmt.Errorf("pipeline %s: target %s: %w", p.Name, target.Name, err)
		}
	}
	return nil
}
