package mysql

import (
	"context"
	"fmt"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/server"
)

// Is implements [replicator.Source]. Only the servers are compared, not the URLs' databases.
func (s *source) Is(ctx context.Context, url string) (bool, error) {
	config, err := mydb.Parse(url)
	if err != nil {
		return false, err
	}
	other, err := server.Connect(ctx, config)
	if err != nil {
		return false, err
	}
	defer other.Close()
	own, giveBack, err := s.borrow(ctx)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source: %w", err)
	}
	defer giveBack()
	same, err := own.SharesLocksWith(ctx, other)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source by a user lock: %w", err)
	}
	if same {
		return true, nil
	}
	replicates, err := own.Replicates(ctx, other)
	if err != nil {
		return false, fmt.Errorf("tell the target from the source's primary: %w", err)
	}
	return replicates, nil
}
