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
	// Extensions are for the form File. Settings from the API may make a new file only if its name ends in one.
	// Messages suggest these, and OtherExtensions are accepted too.
	Extensions, OtherExtensions []string

	// ServerQuery, if set, returns the part of a query that tells one server from another, with its "?". It must hold no secret.
	ServerQuery func(query string) string
	// Isolate, if set, returns a URL with which the driver takes no credentials from the node's variables or home folder.
	// It also returns the original's query, found as the driver finds it.
	Isolate func(url string) (isolated, query string, err error)
	// Unescape decodes a parameter's name or value as the driver does. If it is nil, a "+" is a space.
	Unescape func(text string) (string, error)
}

// Form says which parts a URL has. That decides what may be shown of it, what identifies a target, and what is checked
// in settings from the API. Of the query, only [Kind.ServerQuery] is shown or identifies a target, unless a form says otherwise.
type Form int

const (
	// Unknown is the form of a URL that no driver takes. Only its host is shown, and all the rest counts as a secret.
	Unknown Form = iota
	// Database is SCHEME://USER:PASSWORD@HOST/DATABASE?PARAMETERS. The host and the database are shown, and identify a target.
	// All databases of a server are one route. Parameters that name files are checked, in config/parameters.go.
	Database
	// Brokers is SCHEME://USER:PASSWORD@HOST,HOST?PARAMETERS. The hosts are shown, and identify a target.
	// Parameters that name files are checked as for Database.
	Brokers
	// Endpoint is a web address. Its path and query say who gets the events, so they identify a target. They may be a credential,
	// so only the host is shown. Its parameters are NOT checked, so the driver must never open a file that one names.
	Endpoint
	// File is SCHEME:PATH. It has no secret, so all of it is shown, and identifies a target. Only one node can reach it, so a cluster
	// refuses it. Its path is checked, and no parameter: it must be in an allowed folder, or be new and have one of [Kind.Extensions].
	File
)
