package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/server/node"
)

var errNoConfig = errors.New("name the configuration file with --config FILE")

// readNode chooses among the three kinds of configuration: Kafka Connect's variables, rowrelay's YAML, and Debezium Server's properties.
func readNode(path string, readServer func(path string) (config.Node, error)) (config.Node, error) {
	if path == "" && os.Getenv("BOOTSTRAP_SERVERS") != "" && os.Getenv("DEBEZIUM_SINK_TYPE") == "" {
		return config.Node{}, nil
	}
	for _, usual := range []string{"config/application.properties", "conf/application.properties"} {
		if _, err := os.Stat(usual); path == "" && err == nil {
			path = usual
		}
	}
	switch {
	case path == "" && os.Getenv("DEBEZIUM_SINK_TYPE") == "":
		return config.Node{}, errNoConfig
	case path != "" && !strings.EqualFold(filepath.Ext(path), ".properties"):
		return config.Load(path)
	}
	settings, err := readServer(path)
	if err != nil {
		return settings, fmt.Errorf("%s: %w", cmp.Or(path, "the DEBEZIUM_* variables"), err)
	}
	return settings, nil
}

// loadNode reads a node's settings, with their defaults filled in.
func loadNode(path string) (config.Node, error) {
	settings, err := readNode(path, connector.LoadServer)
	if err != nil {
		return settings, err
	}
	return resolveNode(settings, path)
}

// locateNode reads only what a command needs to reach a node, so that the node's passwords need not be at hand.
func locateNode(path string) (config.Node, error) {
	file, err := readNode(path, connector.LocateServer)
	if err != nil {
		return file, err
	}
	return resolveNode(config.Node{
		File: file.File, DataDir: file.DataDir, Token: file.Token, Auth: file.Auth,
		AllowedVariables: file.AllowedVariables, AllowedFolders: file.AllowedFolders,
	}, path)
}

func resolveNode(settings config.Node, path string) (config.Node, error) {
	settings, err := settings.Resolve()
	if err != nil {
		return settings, fmt.Errorf("%s: %w", path, err)
	}
	settings.Listen = cmp.Or(settings.Listen, config.DefaultListen)
	// No pipeline's name starts with a dot, so this is no mirror's folder.
	settings.DataDir = cmp.Or(settings.DataDir, string(node.DefaultFolder(".node")))
	return settings, nil
}
