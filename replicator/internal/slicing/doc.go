// Package slicing lets a benchmark build a peer that copies each table in one snapshot, in the order of its storage.
package slicing
