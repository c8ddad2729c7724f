package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"rowrelay/internal/config"
	"rowrelay/internal/node"
	"rowrelay/internal/pipeline"
	"rowrelay/internal/terminal"
)

type mirrorFlags struct {
	node     config.Node
	pipeline config.Pipeline
	// target has the settings that all targets of a kind share.
	target          config.Target
	headers         []string
	once, profiling bool
}

func mirrorCommand() *cobra.Command {
	var f mirrorFlags
	command := &cobra.Command{
		Use:   "mirror SOURCE TARGET...",
		Short: "Copy a database, then follow its changes",
		Long: `Copy a database's tables into each target, then follow their changes. Run again, it resumes.

A source is postgres://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE. A target is one of those,
sqlite:PATH, kafka://HOST:PORT, or an http:// or https:// URL.
Write '${NAME}' in a URL to take a password from the environment.`,
		Example: `  rowrelay mirror mysql://cdc@db1/shop postgres://app@db2/shop
  rowrelay mirror postgres://db1/shop sqlite:shop.db https://iris.example/cdc --table 'order*'
  rowrelay mirror 'postgres://cdc:${PASSWORD}@db1/shop' sqlite:shop.db --once`,
		Args: arguments(2, -1),
		RunE: func(command *cobra.Command, urls []string) error {
			settings, err := f.settings(urls[0], urls[1:])
			if err != nil {
				return err
			}
			return f.mirror(command.Context(), settings)
		},
	}
	flags, source := command.Flags(), &f.pipeline.Source
	flags.SortFlags = false
	flags.StringArrayVar(&source.Tables, "table", nil, "mirror only tables that match this `pattern`, a glob on table or namespace.table (repeatable)")
	flags.StringArrayVar(&source.ExcludeTables, "exclude-table", nil, "leave out tables that match this `pattern` (repeatable)")
	flags.StringArrayVar(&source.ExcludeColumns, "exclude-column", nil, "leave out columns that match this `table.column` pattern (repeatable)")
	flags.BoolVar(&f.once, "once", false, "exit when the targets have all that was committed before the start")
	flags.StringVar(&f.pipeline.Name, "name", "", "the pipeline's `name` (default: the source database's)")
	flags.StringVar(&f.node.DataDir, "data-dir", "", "the `folder` for the log (default: one per name in your state folder)")
	flags.StringVar(&f.node.Listen, "listen", "", "the API's `address` (default: "+config.DefaultListen+", or a free port)")
	flags.Var(&f.node.LogLimit, "log-limit", "the log's largest size, like 20GiB (default: half of the free disk)")
	flags.StringVar(&source.Publication, "publication", "", "PostgreSQL source: use a DBA's publication of this `name`")
	flags.StringVar(&source.Slot, "slot", "", "PostgreSQL source: the replication slot's `name`")
	flags.StringVar(&source.ReplicaIdentity, "replica-identity", "", "PostgreSQL source: `full` allows altering tables that have no key")
	flags.StringVar((*string)(&f.target.Existing), "existing", "", "database targets: `replace` or keep the rows of tables that you made")
	flags.StringVar(&f.target.TargetSchema, "target-schema", "", "the targets' `schema` for the source's default one")
	flags.BoolVar(&f.target.Strict, "strict", false, "database targets: stop at a value that has no equal there")
	flags.StringArrayVar(&f.headers, "header", nil, "HTTP targets: send this `'Name: value'` (repeatable)")
	flags.StringVar(&f.target.BearerToken, "bearer-token", "", "HTTP targets: send this `token`, best written as '${NAME}'")
	flags.StringVar(&f.target.CAFile, "ca-file", "", "HTTP targets: trust the authorities in this PEM `file`")
	flags.DurationVar(&f.target.Timeout, "http-timeout", 0, "HTTP targets: the limit for one request (default 1m)")
	flags.BoolVar(&f.target.OmitSchema, "omit-schema", false, "HTTP and Kafka targets: send plain events, without the schema")
	flags.IntVar(&f.target.BatchSize, "batch-size", 0, "HTTP targets: send arrays of up to this many events")
	flags.IntVar(&f.target.InFlight, "in-flight", 0, "HTTP targets: send up to this many requests at once, in order per key")
	profilingFlag(command, &f.profiling)
	return command
}

// settings returns the node that the arguments describe.
func (f *mirrorFlags) settings(source string, targets []string) (config.Node, error) {
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return config.Node{}, errors.New("a --header has no colon; write it like 'X-Tenant: north'")
		}
		if f.target.Headers == nil {
			f.target.Headers = map[string]string{}
		}
		f.target.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	p := f.pipeline
	p.Source.URL = source
	for _, url := range targets {
		target := f.target
		target.URL = strings.TrimSpace(url)
		resolved, err := target.Resolve()
		if err != nil {
			return config.Node{}, err
		}
		kind := config.KindOf(resolved.URL)
		if target.OmitSchema = target.OmitSchema && kind.TakesEvents(); kind.TakesEvents() {
			target.Database = config.Database{}
		}
		if kind != config.HTTP {
			target.Endpoint = config.Endpoint{}
		}
		p.Targets = append(p.Targets, target)
	}
	here, err := os.Getwd()
	if err != nil {
		return config.Node{}, err
	}
	p.Tidy(here)
	settings := f.node
	settings.Pipelines = []config.Pipeline{p}
	if settings.DataDir, err = filepath.Abs(cmp.Or(settings.DataDir, string(node.DefaultFolder(p.Name)))); err != nil {
		return settings, err
	}
	if err := config.Validate(settings.Pipelines, false); err != nil {
		return settings, err
	}
	return settings.Resolve()
}

var (
	errCaughtUp = errors.New("caught up")
	errRemoved  = errors.New("removed")
)

func (f *mirrorFlags) mirror(interrupted context.Context, settings config.Node) (err error) {
	name, once, screen := settings.Pipelines[0].Name, f.once, terminal.NewScreen(os.Stderr)
	ctx, end := context.WithCancelCause(interrupted)
	defer end(nil)
	running, err := node.Start(node.Options{
		Settings: settings, Mirror: name, Profiling: f.profiling,
		Pipelines: pipeline.Options{
			Logger: screen.Logger(), Foreground: true, Once: once, Abort: end,
			Connected: sync.OnceFunc(func() {
				screen.Println(fmt.Sprintf("Mirroring as pipeline %s. Its data folder is %s.", name, settings.DataDir))
			}),
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	_ = node.Folder(settings.DataDir).Advertise() // without a state folder, commands need --addr or --data-dir

	go func() { end(cmp.Or(running.Supervisor.AwaitRemoval(ctx, name), errRemoved)) }()
	if once {
		go func() { end(cmp.Or(running.Client.Wait(ctx, name), errCaughtUp)) }()
	}
	if screen.IsTerminal() {
		showProgress(ctx, screen, running.Supervisor)
	}
	<-ctx.Done()
	running.Halt()
	return farewell(screen, running.Supervisor, name, context.Cause(ctx), interrupted.Err() != nil, once)
}

// farewell says why the mirror has ended, and what it leaves in the source.
func farewell(screen *terminal.Screen, supervisor *pipeline.Supervisor, name string, cause error, interrupted, once bool) error {
	leftovers := supervisor.Leftovers(name)
	switch {
	case errors.Is(cause, errRemoved):
		screen.Println("Pipeline " + name + " was removed.")
		return nil
	case errors.Is(cause, errCaughtUp):
		screen.Println("The targets have caught up. The same command goes on from here.")
	case interrupted:
		screen.Println("Stopped. The same command resumes.")
	default:
		return cause
	}
	if leftovers != "" {
		screen.Println(leftovers)
	}
	if once && !errors.Is(cause, errCaughtUp) {
		return errors.New("interrupted before the targets had caught up")
	}
	return nil
}
