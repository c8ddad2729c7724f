package check

import (
	"context"
	"errors"
	"net"
	"strings"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
)

// Result is what a check has found at a pipeline's source or at one target. Each finding ends with its cure.
type Result struct {
	Pipeline string `json:"pipeline"`
	// Target is empty for the source.
	Target string `json:"target"`
	URL    string `json:"url"`
	Tables int    `json:"tables"`
	// Errors would stop the pipeline, and Warnings hurt it.
	Errors   []string `json:"errors"`
	Warnings []string `json:"warnings"`
	// Sample is set for a source that has tables.
	Sample *Sample `json:"sample,omitempty"`

	// said has the findings so far, and the statements that cure them.
	said map[string]bool
}

func newResult(pipeline, target, url string) Result {
	return Result{Pipeline: pipeline, Target: target, URL: url, Errors: []string{}, Warnings: []string{}, said: map[string]bool{}}
}

// isNew reports whether a text hasn't been said before, and notes it as said.
func (r *Result) isNew(text string) bool {
	said := r.said[text]
	r.said[text] = true
	return !said
}

func (r *Result) warn(warnings ...string) {
	for _, warning := range warnings {
		if r.isNew(warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// add takes each of the errors that err joins.
func (r *Result) add(err error) {
	for _, finding := range unjoin(err) {
		finding = connlimit.Explain(finding)
		if r.isNew(finding.Error()) {
			r.Errors = append(r.Errors, r.withCure(finding))
		}
	}
}

// addUnlessExplained leaves out an error without a cure, if it may follow from one that has been found.
func (r *Result) addUnlessExplained(err error) {
	if len(r.Errors) == 0 || fault.Of(err) != nil {
		r.add(err)
	}
}

// withCure gives each curing statement once, since some fail if they are run again.
func (r *Result) withCure(finding error) string {
	text := finding.Error()
	if connlimit.IsRefusal(finding) {
		return text
	}
	if !fault.HasCure(finding) {
		return text + "; " + outageCure(finding)
	}
	if found := fault.Of(finding); found != nil && strings.Contains(found.Cure, "run: ") && !r.isNew(found.Cure) {
		return strings.TrimSuffix(text, found.Cure) + "the cure is as above"
	}
	return text
}

// outageCure is for an error that has no cure of its own.
func outageCure(err error) string {
	network, _ := errors.AsType[*net.OpError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	dialed := network != nil && network.Op == "dial"
	switch {
	case dialed && network.Net == "unix":
		return "start the server, or check the socket's path in the URL"
	case unknownHost || dialed && !network.Timeout():
		return "start the server, or check the host and the port in the URL"
	case dialed:
		return "check the host and the port in the URL, and any firewall between"
	case errors.Is(err, context.DeadlineExceeded):
		return "the server didn't answer in time, so check the port in the URL, and whether the server is frozen or a table is locked"
	}
	return "try again, and if it lasts, look for the cause in the server's log"
}

func (r *Result) hide(mask func(string) string) {
	for _, findings := range [][]string{r.Errors, r.Warnings} {
		for i, finding := range findings {
			findings[i] = mask(finding)
		}
	}
}

// unjoin returns the errors that [errors.Join] has joined, at any depth.
func unjoin(err error) (all []error) {
	if err == nil {
		return nil
	}
	joined, is := err.(interface{ Unwrap() []error })
	if !is {
		return []error{err}
	}
	parts := joined.Unwrap()
	// An error that wraps others in words of its own prints on one line, and is one finding.
	hasOwnWords := len(parts) > 1 && !strings.Contains(err.Error(), "\n") || len(parts) == 1 && parts[0].Error() != err.Error()
	if hasOwnWords {
		return []error{err}
	}
	for _, part := range parts {
		all = append(all, unjoin(part)...)
	}
	return all
}
