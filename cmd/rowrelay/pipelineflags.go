package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/config"
)

// pipelineFlags describe one pipeline without a file.
type pipelineFlags struct {
	pipeline config.Pipeline
	// target has the settings that all targets of a kind share.
	target  config.Target
	headers []string
	strict  bool
}

func (f *pipelineFlags) add(command *cobra.Command) {
	flags := command.Flags()
	source := &f.pipeline.Source
	flags.SortFlags = false
	flags.StringArrayVar(&source.Tables, "table", nil,
		"mirror only tables that match this `pattern`, a glob on table or namespace.table (repeatable)")
	flags.StringArrayVar(&source.ExcludeTables, "exclude-table", nil, "leave out tables that match this `pattern` (repeatable)")
	flags.StringArrayVar(&source.ExcludeColumns, "exclude-column", nil,
		"leave out columns that match this `table.column` pattern (repeatable)")
	flags.StringVar(&f.pipeline.Name, "name", "", "the pipeline's `name` (default: the source database's)")
	flags.StringVar(&source.Publication, "publication", "", "PostgreSQL source: use a DBA's publication of this `name`")
	flags.StringVar(&source.Slot, "slot", "", "PostgreSQL source: the replication slot's `name`")
	flags.StringVar(&source.ReplicaIdentity, "replica-identity", "", "PostgreSQL source: `full` allows altering tables that have no key")
	flags.StringVar((*string)(&f.target.Existing), "existing", "", "database targets: `replace` or keep the rows of tables that you made")
	flags.StringVar(&f.target.TargetSchema, "target-schema", "", "the targets' `schema` for the source's default one")
	flags.BoolVar(&f.strict, "strict", true,
		"hold a target at a value that has no equal there; --strict=false writes a substitute, and counts it")
	flags.StringArrayVar(&f.headers, "header", nil, "HTTP targets: send this `'Name: value'` (repeatable)")
	flags.StringVar(&f.target.BearerToken, "bearer-token", "", "HTTP targets: send this `token`, best written as '${NAME}'")
	flags.StringVar(&f.target.CAFile, "ca-file", "", "HTTP targets: trust the authorities in this PEM `file`")
	flags.DurationVar(&f.target.Timeout, "http-timeout", 0, "HTTP targets: the limit for one request (default 1m)")
	flags.BoolVar(&f.target.OmitSchema, "omit-schema", false, "HTTP and Kafka targets: send plain events, without the schema")
	flags.StringVar((*string)(&f.target.OnGap), "on-gap", "",
		"HTTP and Kafka targets: `resend` a table whose events have a gap (the default), or only report that")
	flags.IntVar(&f.target.BatchSize, "batch-size", 0, "HTTP targets: send arrays of up to this many events")
	flags.IntVar(&f.target.InFlight, "in-flight", 0, "HTTP targets: send up to this many requests at once, in order per key")
	flags.StringVar((*string)(&f.target.OnRefusal), "on-refusal", "",
		"`hold` a target at a change that it refuses (the default), or park that as a dead letter")
	flags.DurationVar(&f.pipeline.Verify.Every, "verify-every", 0, "compare the database targets with the source this often")
	flags.DurationVar(&f.pipeline.Retain, "retain", 0, "keep delivered changes for this long, for \"rewind\"")
}

func (f *pipelineFlags) settings(source string, targets []string) (config.Pipeline, error) {
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return config.Pipeline{}, errors.New("a --header has no colon; write it like 'X-Tenant: north'")
		}
		if f.target.Headers == nil {
			f.target.Headers = map[string]string{}
		}
		f.target.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	if !f.strict {
		f.target.Strict = new(false)
	}
	p := f.pipeline
	p.Source.URL = source
	for _, url := range targets {
		target := f.target
		target.URL = strings.TrimSpace(url)
		target, err := target.Narrowed()
		if err != nil {
			return config.Pipeline{}, err
		}
		p.Targets = append(p.Targets, target)
	}
	here, err := os.Getwd()
	if err != nil {
		return config.Pipeline{}, err
	}
	p.Tidy(here)
	return p, nil
}
