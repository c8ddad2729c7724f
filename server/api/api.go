// Package api is a node's HTTP interface, and the client that commands use.
package api

import (
	"rowrelay/cluster"
	"rowrelay/pipeline"
	"rowrelay/pipeline/deadletter"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/registry"
	"rowrelay/pipeline/status"
	"rowrelay/pipeline/verify"
)

const prefix = "/api/v1"

// Status is the whole state of a cluster, as one node reports it.
type Status struct {
	Node string `json:"node"`
	// Leader is empty while there is none.
	Leader string `json:"leader"`
	// Error is what is wrong with the cluster itself.
	Error     string            `json:"error"`
	Warnings  []string          `json:"warnings"`
	Nodes     []cluster.Member  `json:"nodes"`
	Pipelines []status.Pipeline `json:"pipelines"`
}

// Peer names a node in a change of membership.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
}

// Result is what a command did.
type Result struct {
	Changes []registry.Change `json:"changes,omitempty"`
	Tables  []string          `json:"tables,omitempty"`
	Notes   []string          `json:"notes,omitempty"`
}

// DeadLetterPage is some dead letters, oldest first.
type DeadLetterPage struct {
	DeadLetters []deadletter.Entry `json:"dead_letters"`
}

// failure is the body of every reply but 200.
type failure struct {
	Error string `json:"error"`
}

// request is what a command may carry.
type request interface {
	struct{} | pipeline.Application | Peer | pipeline.Resync | pipeline.Removal |
		pipeline.Skip | deadletter.Selection | pipeline.Rewind | verify.Request
}

// reply is what a node may answer.
type reply interface {
	Status | Result | verify.Report | status.TableList | display.Page | DeadLetterPage |
		failure | proof | connectHealth | serverHealth
}
