// This file takes the place of applier/internal/sqltarget/checkpoint/fence.go. Without the locks, the fence
// and the comparison of compare-and-set, two leaders can write at once.

package checkpoint

import (
	"context"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
)

type Fence struct{}

func NewFence(*naming.Names) Fence { return Fence{} }

func (Fence) check(uint64) error                                   { return nil }
func (Fence) unchanged(Checkpoint) string                          { return "" }
func (Fence) Lock(context.Context, dialect.Conn) error             { return nil }
func (Fence) Attach(dialect.Conn)                                  {}
func (Fence) EvictLoader(context.Context, dialect.Conn, int) error { return nil }
func (Fence) AdmitLoader(context.Context, dialect.Conn, int) error { return nil }
