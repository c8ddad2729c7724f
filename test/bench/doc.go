// Package bench has benchmarks only, behind the build tag bench. They run the real binary and a
// peer in turn on the same real servers, check that both targets equal the source, and print the
// tables of docs/performance.md. They read CPU time and memory from Linux's /proc.
//
//	make bench                          # everything: over an hour
//	make bench PART=Postgres/pgbench    # a pattern of benchmark names
//	make bench SCALE=0.1 ROUNDS=1       # a quick look
package bench
