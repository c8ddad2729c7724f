// Package lineage says which tables feed which, through pipelines that know nothing of each other.
//
// Before a pipeline writes a table in a server, it posts a [Feed] in that server's bookkeeping. A pipeline that
// reads the table finds it there, and passes it on in its own feeds. A link would close a loop if its target is
// upstream of its source. Each posts before it looks a last time, so of two that start at once, one sees the other.
package lineage

import (
	"encoding/json"
	"strings"

	"rowrelay/schema"
)

const (
	// Bookkeeping is the table with the feeds.
	Bookkeeping = "_rowrelay_tables"
	// Log stands in the log column of their rows.
	Log = "lineage"
	// Mark is in the comment of each table that rowrelay makes.
	Mark = "made by rowrelay"
)

// Table is a table in some server. Its name is in lower case if the server compares names so.
type Table struct {
	Server Server      `json:"server"`
	Name   schema.Name `json:"name"`
}

// Link says that a pipeline writes one table's rows to another.
type Link struct {
	From     Table  `json:"from"`
	To       Table  `json:"to"`
	Pipeline string `json:"pipeline"`
	// Owner stands for the pipeline's log and target, and is in the target column of its rows.
	Owner string `json:"owner"`
	// Since is when it was first posted, in microseconds. The youngest link of a loop gives way.
	Since int64 `json:"since"`
	// Where tells a person which database or server has the link's rows.
	Where string `json:"where"`
	// Namespace holds the bookkeeping table in which a reader found it.
	Namespace string `json:"namespace,omitempty"`
}

// Feed is a link, with all those that lead to it.
type Feed struct {
	Link
	Upstream []Link `json:"upstream,omitempty"`
}

// Encode returns one line.
func Encode(feeds []Feed) string {
	data, _ := json.Marshal(feeds) // it has nothing that JSON refuses
	return string(data)
}

// Decode reads lines from the bookkeeping table of a namespace. It passes over any other text, such as a comment of the user's.
func Decode(namespace, text string) (all []Feed) {
	for line := range strings.Lines(text) {
		var feeds []Feed
		if json.Unmarshal([]byte(line), &feeds) != nil {
			continue
		}
		for _, feed := range feeds {
			feed.Namespace = namespace
			all = append(all, feed)
		}
	}
	return all
}
