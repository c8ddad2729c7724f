package main

import (
	"strings"

	"github.com/spf13/cobra"

	"rowrelay/server/api"
	"rowrelay/server/node"
)

func clusterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "cluster",
		Short:   "Add and remove nodes, move leadership, recover from a lost quorum",
		Args:    cobra.NoArgs,
		Example: "  rowrelay cluster add d node-d:7300\n  rowrelay cluster transfer b\n  rowrelay cluster remove a",
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		membershipCommand("add NAME HOST:PORT", "Let a running node join; it votes once it has caught up", arguments(2, 2),
			"The node is joining."),
		membershipCommand("remove NAME", "Take a node out of the cluster", arguments(1, 1),
			"The node was removed, and can be stopped."),
		membershipCommand("transfer [NAME]", "Move leadership to a node, or to any other", arguments(0, 1),
			"Leadership has moved."),
		recoverCommand(),
	)
	return command
}

func membershipCommand(use, short string, args cobra.PositionalArgs, outcome string) *cobra.Command {
	var where locator
	example := strings.NewReplacer("[NAME]", "d", "NAME", "d", "HOST:PORT", "node-d:7300").Replace(use)
	command := &cobra.Command{
		Use:     use,
		Short:   short,
		Args:    args,
		Example: "  rowrelay cluster " + example + " --addr http://node-a:8083",
		RunE: func(command *cobra.Command, given []string) error {
			client, err := where.running(command.Context(), "")
			if err != nil {
				return err
			}
			given = append(given, "", "") // for the arguments that this command doesn't take
			peer := api.Peer{Name: given[0], Address: given[1]}
			if err := client.ChangeCluster(command.Context(), command.Name(), peer); err != nil {
				return err
			}
			printLines(command, outcome)
			return nil
		},
	}
	where.flags(command)
	return command
}

func recoverCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "recover --config FILE",
		Short: "Make a stopped survivor of a lost quorum a cluster of its own",
		Long: `Make a stopped survivor of a lost quorum a cluster of its own, which blank nodes can then join.
Use it only when most nodes' disks are gone for good. What only they held is lost: a database target
that was further ahead is copied again, and a source that has moved on asks for a resync.`,
		Example: "  rowrelay cluster recover --config rowrelay.yaml",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := loadNode(path)
			if err != nil {
				return err
			}
			logger := newScreen(settings).Logger()
			if err := node.Recover(settings, logger, exitOnFatal(logger)); err != nil {
				return err
			}
			const next = "Start it, then the others with empty data folders."
			printLines(command, "Node "+settings.Cluster.Node+" is a cluster of its own. "+next)
			return nil
		},
	}
	configFlag(command, &path)
	return command
}
