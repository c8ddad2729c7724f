package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/config"
	"rowrelay/pipeline"
	"rowrelay/pipeline/status"
	"rowrelay/server/api"
	"rowrelay/server/node"
)

// locator finds the node that a command is for.
type locator struct {
	address, dataDir, config string
}

func (l *locator) flags(command *cobra.Command) {
	command.Flags().StringVar(&l.address, "addr", "", "any node's `URL` (default: your running mirror, or http://"+config.DefaultListen+")")
	command.Flags().StringVar(&l.dataDir, "data-dir", "", "find the node by its data `folder`")
	command.Flags().StringVar(&l.config, "config", "", "find the node by its YAML `file`")
	if strings.Contains(command.Use, " PIPELINE") {
		command.ValidArgsFunction = l.completePipeline
	}
}

func (l *locator) completePipeline(command *cobra.Command, given []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(given) == 0 {
		status, _ := gatherStatus(command.Context(), *l) // with no node there is nothing to offer
		for _, p := range status.Pipelines {
			names = append(names, p.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func clientAt(address string) api.Client {
	address = cmp.Or(strings.TrimRight(strings.TrimSpace(address), "/"), config.DefaultListen)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return api.Client{Address: address, Token: os.Getenv("ROWRELAY_TOKEN"), CAFile: os.Getenv("ROWRELAY_CA_FILE")}
}

func clientOf(info node.Info) api.Client {
	client := clientAt(info.Address)
	client.CAFile = info.CertFile
	return client
}

// clientFor returns a client for the node at an address, or else for the one that a file describes.
func clientFor(file config.Node, address string) (api.Client, error) {
	// The file's other references, such as the cluster's secret, need not resolve here.
	settings, _ := config.Node{DataDir: file.DataDir, Listen: file.Listen, Token: file.Token}.Resolve()
	client := clientAt(cmp.Or(address, settings.Listen))
	folder := node.Folder(settings.DataDir)
	info, err := folder.Info()
	if err == nil && address == "" && folder != "" {
		// While the node is stopped, whatever has its port must not be sent its token.
		if !folder.InUse() && settings.Token != "" {
			return client, fmt.Errorf("no node is running in %s; start it, or give another's address with --addr", folder)
		}
		if folder.InUse() {
			client = clientOf(info)
		}
	}
	client.Token = cmp.Or(client.Token, settings.Token)
	return client, nil
}

// location is a running node to call, or else the folder of a stopped one.
type location struct {
	client  api.Client
	stopped node.Folder
	// settings are the node's, if its file was named.
	settings config.Node
}

// find returns where a pipeline is, or any node if the name is empty.
func (l *locator) find(ctx context.Context, name string) (location, error) {
	switch {
	case l.config != "":
		settings, err := locateNode(l.config)
		if err != nil {
			return location{}, err
		}
		found, err := locationOf(node.Folder(settings.DataDir))
		found.client.Token = settings.Token
		found.settings = settings
		return found, err
	case l.dataDir != "":
		return locationOf(node.Folder(l.dataDir))
	case l.address != "" || name == "":
		return location{client: clientAt(l.address)}, nil
	}
	return findMirror(ctx, name)
}

// findMirror prefers a running mirror of that name, then the node at the default address if it has the pipeline, then a stopped mirror.
func findMirror(ctx context.Context, name string) (location, error) {
	mirrors := node.Mirrors()
	maps.DeleteFunc(mirrors, func(_ node.Folder, info node.Info) bool { return info.Mirror != name })
	folders := slices.Sorted(maps.Keys(mirrors))
	running := slices.DeleteFunc(slices.Clone(folders), func(f node.Folder) bool { return !f.InUse() })
	if len(running) > 0 {
		folders = running
	} else if len(folders) == 0 || hasPipeline(ctx, clientAt(""), name) {
		return location{client: clientAt("")}, nil
	}
	if len(folders) > 1 {
		return location{}, fmt.Errorf("%d mirrors are called %s; choose one with --data-dir: %v", len(folders), name, folders)
	}
	return locationOf(folders[0])
}

func hasPipeline(ctx context.Context, client api.Client, name string) bool {
	shown, _ := askStatus(ctx, client)
	return slices.ContainsFunc(shown.Pipelines, func(p status.Pipeline) bool { return p.Name == name })
}

func locationOf(folder node.Folder) (location, error) {
	info, err := folder.Info()
	if folder.InUse() {
		return location{client: clientOf(info)}, err
	}
	return location{stopped: folder}, err
}

// running returns a client for a node that must be running.
func (l *locator) running(ctx context.Context, name string) (api.Client, error) {
	found, err := l.find(ctx, name)
	if err == nil && found.stopped != "" {
		err = fmt.Errorf("no node is running in %s; start it first", found.stopped)
	}
	return found.client, err
}

// callRunning runs a command on a node that must be running, and prints its notes.
func (l *locator) callRunning(command *cobra.Command, name string, do func(api.Client) (api.Result, error)) error {
	client, err := l.running(command.Context(), name)
	if err != nil {
		return err
	}
	result, err := do(client)
	printLines(command, result.Notes...)
	return err
}

// call runs a command on the pipeline's node. If that is stopped, it opens its folder for the purpose.
func (l *locator) call(ctx context.Context, name string, command func(api.Client) error) error {
	found, err := l.find(ctx, name)
	if err != nil {
		return err
	}
	if found.stopped != "" {
		return callStopped(found, command)
	}
	err = command(found.client)
	if errors.Is(err, api.ErrUnreachable) {
		return fmt.Errorf("%w, or name a stopped node's folder with --data-dir or --config", err)
	}
	return err
}

// callStopped runs a command on a node that it starts without its pipelines. It erases a mirror's folder that has no pipeline left.
func callStopped(found location, command func(api.Client) error) error {
	info, _ := found.stopped.Info() // which find has just read
	if info.Clustered {
		return fmt.Errorf("%s belongs to a cluster, which must agree on every change; "+
			"start it, and give any node's address with --addr", found.stopped)
	}
	settings, err := config.Node{
		DataDir: string(found.stopped), Listen: "127.0.0.1:0", File: found.settings.File,
		AllowedVariables: found.settings.AllowedVariables, AllowedFolders: found.settings.AllowedFolders,
	}.Resolve()
	if err != nil {
		return err
	}
	logger := slog.New(slog.DiscardHandler)
	idle, err := node.Start(node.Options{
		Settings: settings, Fatal: exitOnFatal(logger),
		Pipelines: pipeline.Options{Logger: logger, Idle: true},
	})
	if err != nil {
		return err
	}
	err = command(idle.Client)
	left, _, statusErr := idle.Supervisor.Status("")
	err = errors.Join(err, statusErr, idle.Close())
	if err == nil && info.Mirror != "" && len(left) == 0 {
		return found.stopped.Erase()
	}
	return err
}
