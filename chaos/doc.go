// Package chaos has tests only. They run clusters of the real binary against real servers, break
// them, and read the targets all the while.
//
// `make test` runs the scenarios, and a campaign with one fault of each kind. `make chaos` adds
// the tests behind the build tag chaos, and makes the campaign long:
//
//	make chaos                                       # everything: about half an hour
//	make chaos PART=Campaign FAULTS=500 SEED=7       # the seed fixes the faults, their order and their victims' roles
//	make chaos PART=NoElection DURATION=10m          # full write load, no fault
//	make chaos PART='SourceFailover|WithoutFencing'
//
// The full disk needs root, for a mount. Without it the campaign leaves that fault out, and says so.
package chaos
