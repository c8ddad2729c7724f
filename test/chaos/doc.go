// Package chaos has tests only. They run the real binary against real servers, break both, and
// read the targets all the while.
//
// `make test` runs the scenarios, and TestCampaign with one fault of each kind. `make chaos` adds
// the tests behind the build tag chaos, and makes both campaigns long:
//
//	make chaos                                       # everything
//	make chaos PART=Campaign FAULTS=500 SEED=7       # the seed fixes the faults, their order and their victims' roles
//	make chaos PART=Recovery FAULTS=1000 SEED=7      # several seeds split a long run
//	make chaos PART=NoElection DURATION=10m          # full write load, no fault
//	make chaos PART='SourceFailover|WithoutFencing'
//
// # TestCampaign
//
// It gives three nodes the faults that need no operator: kills, freezes, partitions, failing disks and restarts.
// The full disk needs root, for a mount. Without it the campaign leaves that fault out, and says so.
//
// # TestRecovery
//
// Its faults are operator commands, DDL, refused changes and copies, a full log, damaged files, and restores
// of a source, a target and a data folder. A restored source or folder may outgrow its old position unseen.
// Two faults in five meet a quiet source, and one in five is followed by a kill of the leader.
//
// The faults come in rounds of 25, which run in parallel. Each round has its own source server, PostgreSQL or MySQL,
// and one node or three, with a log of 1 MiB. Its pipeline feeds an endpoint and both engines: one with tables that
// rowrelay made, and one with the user's own, which have a unique key and a foreign key.
//
// The source has one writer, which reads it back after each commit, and never writes a value twice. The checks are:
//
//  1. Whenever `wait` exits with 0, each row of each target is as the source had it when `wait` began, or later.
//     With a quiet source that is equality. A refused row is excepted only if `wait` says that changes were
//     skipped or parked. `wait` runs while faults are in force too, but not while the campaign writes to a target.
//  2. Within a minute of a fault's end, `wait` exits with 0 and nothing is left out. The campaign takes the commands
//     from the status, from `wait`, or from the last line of a node that has ended. After a fault that should pass
//     by itself, it follows none.
//  3. A database shows only states that the source had, and none older than the last. While tables are copied again,
//     that holds for each table alone. A first copy, a refused row and the campaign's own writes suspend it.
//  4. No event id means two things, and the endpoint gets every change in order. Where a restore or a take-over
//     leaves a gap, it must get every row again, and may keep those that were deleted in the gap.
//
// A round that fails keeps the logs of the campaign, the nodes and the source, and prints their folder and how to
// repeat it. The other rounds go on. -keep-logs keeps those of every round. To run another binary, or only some kinds:
//
//	ROWRELAY_BIN=/path/to/rowrelay go test -tags chaos -v ./test/chaos -run TestRecovery -faults 10 -seed 2 -kinds 'restore a target'
package chaos
