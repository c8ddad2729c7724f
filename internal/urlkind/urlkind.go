// Package urlkind describes the URLs of one kind of server. A source and a target of the same engine share a description,
// from which package config recognizes, shows and checks such URLs.
package urlkind

// Kind describes the URLs of one kind of server.
type Kind struct {
	// Name is stored with each target, and is a target's default name. It must never change.
	Name string
	// Title is what messages call the server.
	Title string
	// Schemes are those that messages suggest. Aliases are accepted too.
	Schemes, Aliases []string
	Form             Form

	// ServerQuery, if set, returns the part of a query that tells one server from another, with its "?". It must hold no secret.
	ServerQuery func(query string) string
	// Isolate, if set, returns a URL with which the driver takes no credentials from the node's variables or home folder.
	// It also returns the original's query, found as the driver finds it.
	Isolate func(url string) (isolated, query string, err error)
	// Unescape decodes a parameter's name or value as the driver does. If it is nil, a "+" is a space.
	Unescape func(text string) (string, error)
}

// Form says which parts a URL has. That decides what may be shown of it, and what identifies a target.
type Form int

const (
	// Unknown is the form of a URL that no driver takes. Only its host is shown.
	Unknown Form = iota
	// Database is SCHEME://USER:PASSWORD@HOST/DATABASE?PARAMETERS. The database is shown, and the parameters may name files.
	Database
	// Brokers is SCHEME://USER:PASSWORD@HOST,HOST?PARAMETERS. The parameters may name files.
	Brokers
	// Endpoint is a web address. Its path and query say who gets the events, and may be a credential.
	Endpoint
	// File is SCHEME:PATH. It has no secret, and only one node can reach it, so it doesn't work in a cluster.
	File
)
