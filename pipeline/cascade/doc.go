// Package cascade works out which rows MySQL's foreign keys have changed, since the binlog doesn't say.
//
// An [Index] follows a log's committed records. It keeps the rows of each table that has a foreign key with an
// action: their keys and referring columns, or all their columns if an action can update them. At a Cascade record
// it does to those rows what InnoDB did, and stores a Delete or an Update for each. These are the record's
// expansion, which any number of targets read, any number of times, until the log is trimmed past the record.
//
// Where the index can't be sure of a row, it reports a [Gap] and forgets the table. The table's next copy builds it again.
//
// # Keys
//
// All lie under one prefix. Numbers in keys are big-endian.
//
//	state                                    how far the index has come, as JSON
//	contents/TABLE                           what it has of a table, as JSON
//	table/TABLE r KEY                        a row
//	table/TABLE l LOOKUP BUCKET KEY          nothing: it finds the row by a foreign key's columns
//	expansion/SEQ PART                       a batch of the changes up to that part
//	doubt/SEQ TABLE                          nothing: a stale mark, since the log lacks changes of the table after that record
//
// # Crashes
//
// Changes gather in memory, and each write stores them together with the state. A write may fall in the middle of a
// record, which is then applied again, so every step leaves the rest of its record's work to be found. A cascade
// therefore changes a row only after all the rows below it, and in the same write as its part of the expansion.
package cascade
