package binlog

import (
	"fmt"
	"math"
	"strings"
)

// Point is a place in one server's binlog, just after an event.
type Point struct {
	File   string
	Offset uint64
}

func (p Point) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// Before reports whether p comes before q. The zero Point comes before all others.
func (p Point) Before(q Point) bool {
	if p.File == q.File {
		return p.Offset < q.Offset
	}
	// Files are numbered with at least six digits, so the longer number is the later.
	a, b := p.fileNumber(), q.fileNumber()
	return len(a) < len(b) || len(a) == len(b) && a < b
}

func (p Point) fileNumber() string { return p.File[strings.LastIndexByte(p.File, '.')+1:] }

// Place is a Point with the means to tell that a binlog is still the one that
// it was taken from: names and offsets come round again after a reset or a restore.
type Place struct {
	Point
	// Created is when the file was begun, or 0 if that isn't known yet.
	Created uint32
	// Anchor is where to start reading: the start of an event at or before
	// Offset. It has 32 bits because the dump command does.
	Anchor uint32
	// Sum is the CRC of the event at Anchor, or 0 if that isn't known.
	Sum uint32
}

const firstOffset = 4

// PlaceAt returns a Place of which only the Point is known.
func PlaceAt(point Point) Place {
	if point.Offset >= 1<<32 {
		return Place{Point: point, Anchor: firstOffset}
	}
	return Place{Point: point, Anchor: uint32(point.Offset)}
}

// unwrap widens the 32-bit offset of an event that ends at about offset. One
// large transaction can take a file past 4 GB.
func unwrap(offset uint64, low uint32) uint64 {
	wide := offset&^math.MaxUint32 | uint64(low)
	if wide+1<<31 < offset { // the low half has wrapped around
		wide += 1 << 32
	}
	return wide
}
