// Package pipeline joins sources to targets through a cluster's log. A
// [Supervisor] runs all pipelines while its node leads.
//
// Each pipeline has one log, and these positions in it:
//
//	trimmed <= a target's recorded <= its delivered <= visible <= appended
//
// Records are appended by the capture, and become visible once a quorum has
// their commit on disk. Only then is the source told to forget them, and only
// then may a target show them. What targets have delivered is recorded in the
// replicated state a few times a second, and the log is trimmed behind the
// slowest of them.
package pipeline
