package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"rowrelay/cmd/rowrelay/internal/terminal"
	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/server/node"
)

type mirrorFlags struct {
	pipelineFlags
	node                             config.Node
	once, profiling, force, takeOver bool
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
			settings, err := f.nodeSettings(urls[0], urls[1:])
			if err != nil {
				return err
			}
			return f.mirror(command.Context(), settings)
		},
	}
	f.add(command)
	flags := command.Flags()
	flags.BoolVar(&f.once, "once", false, "exit when the targets have all that was committed before the start")
	flags.StringVar(&f.node.DataDir, "data-dir", "", "the `folder` for the log (default: one per name in your state folder)")
	flags.StringVar(&f.node.Listen, "listen", "", "the API's `address` (default: "+config.DefaultListen+", or a free port)")
	flags.Var(&f.node.LogLimit, "log-limit", "the log's largest size, like 20GiB (default: half of the free disk)")
	takeOverFlag(command, &f.takeOver)
	forceFlag(command, &f.force)
	logFlags(command, &f.node)
	profilingFlag(command, &f.profiling)
	return command
}

// nodeSettings returns the node that the arguments describe.
func (f *mirrorFlags) nodeSettings(source string, targets []string) (config.Node, error) {
	p, err := f.settings(source, targets)
	if err != nil {
		return config.Node{}, err
	}
	settings := f.node
	settings.Pipelines = []config.Pipeline{p}
	settings.DataDir, err = filepath.Abs(cmp.Or(settings.DataDir, string(node.DefaultFolder(p.Name))))
	if err != nil {
		return settings, err
	}
	if err := config.Validate(settings.Pipelines, false); err != nil {
		return settings, err
	}
	return settings.Resolve()
}

// The causes with which a mirror ends well.
var (
	errCaughtUp = errors.New("caught up")
	errRemoved  = errors.New("removed")
)

// mirror runs a node with one pipeline, until that is interrupted, refused or removed, or with --once has caught up.
func (f *mirrorFlags) mirror(interrupted context.Context, settings config.Node) (err error) {
	name := settings.Pipelines[0].Name
	screen := newScreen(settings)
	ctx, end := context.WithCancelCause(interrupted)
	defer end(nil)
	// The source may connect before Start has returned the console's link.
	console := make(chan string, 1)
	announce := sync.OnceFunc(func() {
		const text = "Mirroring as pipeline %s. Its data folder is %s, and its console %s"
		screen.Println(fmt.Sprintf(text, name, settings.DataDir, <-console))
	})
	running, err := node.Start(node.Options{
		Settings: settings, Version: version, Mirror: name, Profiling: f.profiling, Fatal: exitOnFatal(screen.Logger()),
		Pipelines: pipeline.Options{
			Logger: screen.Logger(), Foreground: true, Once: f.once, Abort: end, Force: f.force, TakeOver: f.takeOver,
			Warnings: nodeWarnings(settings), Connected: announce,
		},
	})
	if err != nil {
		return err
	}
	console <- running.Console
	defer func() { err = errors.Join(err, running.Close()) }()
	_ = node.Folder(settings.DataDir).RegisterMirror() // without a state folder, commands need --addr or --data-dir

	go func() {
		err := running.Supervisor.AwaitRemoval(ctx, name)
		if err == nil {
			err = errRemoved
		}
		end(err)
	}()
	if f.once {
		go func() {
			result, err := running.Client.Wait(ctx, name)
			for _, note := range result.Notes {
				screen.Println(note)
			}
			if err == nil {
				err = errCaughtUp
			}
			end(err)
		}()
	}
	if screen.IsTerminal() {
		showProgress(ctx, screen, running.Supervisor)
	}
	<-ctx.Done()
	running.StopPipelines()
	return f.explainEnd(screen, name, running.Supervisor.Leftovers(name), context.Cause(ctx), interrupted.Err() != nil)
}

// explainEnd says why the mirror has ended, and what it leaves in the source.
func (f *mirrorFlags) explainEnd(screen *terminal.Screen, name, leftovers string, cause error, interrupted bool) error {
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
	if f.once && !errors.Is(cause, errCaughtUp) {
		return errors.New("interrupted before the targets had caught up")
	}
	return nil
}
