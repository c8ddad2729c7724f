// Package config is what users write: a node's file and its pipelines. It loads them, checks them, and resolves their references.
//
// A pipeline is stored with its ${NAME} and ${file:PATH} references unresolved, and each node resolves them when it connects.
// A [Mask] keeps their values out of messages, and an [Allowance] limits what settings that came over the API may refer to.
//
// drivers.go has the one table of sources and targets. Package connector reads Debezium's properties,
// and package spec compiles any pipeline's settings into what the rest of rowrelay runs.
package config
