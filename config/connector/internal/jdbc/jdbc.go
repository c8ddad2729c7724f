// Package jdbc has what Debezium's database connectors share: the description that each engine's package fills in,
// and the reading of the properties about TLS that Debezium passes to a database's JDBC driver.
package jdbc

import (
	"context"

	"rowrelay/internal/property"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// Engine describes Debezium's connector for one engine.
type Engine struct {
	// Name is also the scheme of the source's URL.
	Name schema.Engine
	// Class is the connector's Java class.
	Class       string
	DefaultPort int
	// Namespace is what the engine calls one, as in NAMESPACE.include.list.
	Namespace string
	// ModesWithoutCopy are the values of snapshot.mode that skip the first copy.
	ModesWithoutCopy []string
	// Definitions are its own properties that forms show.
	Definitions []property.Definition
	// Read reads its own properties into the source's options, and returns the database to connect to.
	Read func(r property.Reader, options *replicator.Options) (database string)
	TLS  TLSDialect
	// Execute runs the user's SQL on a connection of its own.
	Execute func(ctx context.Context, url, sql string) error
}
