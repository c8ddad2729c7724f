// Package compat has tests only. They hold the real binary to what Debezium and Kafka Connect do.
//
// `make test` compares its events and its REST replies with those in testdata, which were recorded from
// the real programs. `make test-debezium` adds the tests behind the build tag debezium, which run them
// side by side. With RECORD=1 it writes the recordings again.
package compat
