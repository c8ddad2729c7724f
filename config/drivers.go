package config

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	httptarget "rowrelay/applier/http"
	kafkatarget "rowrelay/applier/kafka"
	mysqltarget "rowrelay/applier/mysql"
	postgrestarget "rowrelay/applier/postgres"
	sqlitetarget "rowrelay/applier/sqlite"
	"rowrelay/internal/urlkind"
	"rowrelay/replicator"
	mysqlsource "rowrelay/replicator/mysql"
	postgressource "rowrelay/replicator/postgres"
)

// These are all the sources and targets, in the order in which messages list them.
// How a URL is recognized, validated, shown and opened follows from its driver, so a new one needs only a line here.
var (
	sourceDrivers = []replicator.Driver{
		postgressource.Driver,
		mysqlsource.Driver,
	}
	targetDrivers = []applier.Driver{
		postgrestarget.Driver,
		mysqltarget.Driver,
		sqlitetarget.Driver,
		httptarget.Driver,
		kafkatarget.Driver,
	}
)

// kindsByScheme has the URLs of all drivers.
var kindsByScheme = func() map[string]urlkind.Kind {
	kinds := map[string]urlkind.Kind{}
	add := func(kind urlkind.Kind) {
		for _, scheme := range slices.Concat(kind.Schemes, kind.Aliases) {
			kinds[scheme] = kind
		}
	}
	for _, driver := range sourceDrivers {
		add(driver.URL)
	}
	for _, driver := range targetDrivers {
		add(driver.URL)
	}
	return kinds
}()

// urlKindOf returns the zero kind for a URL that no driver takes.
func urlKindOf(url string) urlkind.Kind {
	scheme, _, found := strings.Cut(url, ":")
	if !found {
		return urlkind.Kind{}
	}
	return kindsByScheme[scheme]
}

// Kind is the name of what a URL leads to, such as "postgres". It is empty if that is unknown.
type Kind string

// KindOf returns a URL's kind, by its scheme.
func KindOf(url string) Kind { return Kind(urlKindOf(url).Name) }

func (k Kind) source() (driver replicator.Driver, known bool) {
	for _, driver := range sourceDrivers {
		if driver.URL.Name == string(k) {
			return driver, true
		}
	}
	return replicator.Driver{}, false
}

// target describes an unknown kind as a database, which is what a URL counts as until its references resolve.
func (k Kind) target() (driver applier.Driver, known bool) {
	for _, driver := range targetDrivers {
		if driver.URL.Name == string(k) {
			return driver, true
		}
	}
	return applier.Driver{Capabilities: applier.Mirror, Takes: applier.TableSettings}, false
}

// Capabilities returns what a target of this kind can do. An unknown kind has a database's.
func (k Kind) Capabilities() applier.Capabilities {
	driver, _ := k.target()
	return driver.Capabilities
}

// MayBeSource reports whether a target of this kind may be some pipeline's source. One of an unknown kind may.
func (k Kind) MayBeSource() bool {
	_, isSource := k.source()
	return isSource || k == ""
}

// SourceDriver refuses a URL that leads to no source.
func SourceDriver(url string) (replicator.Driver, error) {
	driver, known := KindOf(url).source()
	if known {
		return driver, nil
	}
	var examples []string
	for _, other := range sourceDrivers {
		examples = append(examples, other.URL.Schemes[0]+"://USER@HOST/DATABASE")
	}
	return driver, fmt.Errorf("%s is no source; write %s", Redacted(url), listOf(examples, "or"))
}

// TargetDriver refuses a URL that leads to no target.
func TargetDriver(url string) (applier.Driver, error) {
	driver, known := KindOf(url).target()
	if known {
		return driver, nil
	}
	var servers, files []string
	for _, other := range targetDrivers {
		for _, scheme := range other.URL.Schemes {
			if other.URL.Form == urlkind.File {
				files = append(files, scheme+":PATH")
			} else {
				servers = append(servers, scheme+"://")
			}
		}
	}
	return driver, fmt.Errorf("%s is no target; write a URL that starts with %s, or %s",
		Redacted(url), listOf(servers, "or"), listOf(files, "or"))
}

// sourcesWithSlots names those sources for a message.
func sourcesWithSlots() string {
	var titles []string
	for _, driver := range sourceDrivers {
		if driver.HasSlots {
			titles = append(titles, driver.URL.Title)
		}
	}
	return listOf(titles, "and")
}

// targetsTaking names for a message the targets that take a group of settings.
func targetsTaking(group applier.SettingGroups) string {
	var titles []string
	for _, driver := range targetDrivers {
		if driver.Takes.Has(group) {
			titles = append(titles, driver.URL.Title)
		}
	}
	return listOf(titles, "and")
}

// databaseServers names for a message the targets that can take a file's place.
func databaseServers() string {
	var titles []string
	for _, driver := range targetDrivers {
		if driver.URL.Form == urlkind.Database {
			titles = append(titles, driver.URL.Title)
		}
	}
	return listOf(titles, "or")
}

// listOf writes a list such as "a, b or c".
func listOf(items []string, conjunction string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}
