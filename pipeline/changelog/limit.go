package changelog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"rowrelay/pipeline/internal/notify"
	"rowrelay/pipeline/state"
)

const (
	// diskFloor is the free disk that capture leaves for Raft, trimming and compaction.
	diskFloor = 256 << 20
	// A wait for space looks again every spacePoll. Up to backPressure it is ordinary, and the user isn't told.
	spacePoll    = 20 * time.Millisecond
	backPressure = time.Second
	spaceWarning = "space"
)

// sizeLimit holds capture back while the log is at its limit or the disk is nearly full.
type sizeLimit struct {
	state   *state.State
	options Options
	// progress is the log's, and wakes its trimmer.
	progress *notify.Signal

	logFull, diskLow atomic.Bool
}

func (s *sizeLimit) measure() {
	bounds := s.state.Bounds()
	// Only trimming frees space, so a log with nothing to trim is never full.
	s.logFull.Store(bounds.Bytes >= s.options.SizeLimit() && bounds.Committed > bounds.Trimmed)
	free, err := s.state.Store().FreeDisk()
	s.diskLow.Store(err == nil && free < diskFloor)
}

func (s *sizeLimit) awaitSpace(ctx context.Context) error {
	if s.logFull.Load() {
		warning := fmt.Sprintf("the log is at its limit of %s, so capture waits for the slowest target; "+
			"bring that back or remove it, or raise log_limit", humanize.IBytes(uint64(s.options.SizeLimit())))
		if err := s.awaitCleared(ctx, &s.logFull, warning); err != nil {
			return err
		}
	}
	return s.awaitDisk(ctx)
}

func (s *sizeLimit) awaitDisk(ctx context.Context) error {
	if !s.diskLow.Load() {
		return nil
	}
	warning := fmt.Sprintf("the data folder's disk has under %s free, so capture waits; free some space", humanize.IBytes(diskFloor))
	return s.awaitCleared(ctx, &s.diskLow, warning)
}

func (s *sizeLimit) awaitCleared(ctx context.Context, shortage *atomic.Bool, warning string) error {
	defer s.options.Warn(spaceWarning, "")
	start := time.Now()
	for {
		s.measure()
		if !shortage.Load() {
			return nil
		}
		if time.Since(start) > backPressure {
			s.options.Warn(spaceWarning, warning)
			if err := s.options.OnFull(); err != nil {
				return err
			}
			// Even if OnFull has let no reader go, there may be records to trim.
			s.progress.Raise()
		}
		if err := notify.Sleep(ctx, spacePoll); err != nil {
			return err
		}
	}
}

// SizeLimit returns the bytes that the log may take just now.
func (l *Log) SizeLimit() int64 { return l.limit.options.SizeLimit() }

// MeasureSpace is called before capture starts, so that a log which is full already takes no more.
func (l *Log) MeasureSpace() { l.limit.measure() }

// CheckDisk is for other users of the log's disk, which give up before capture has to wait.
func (l *Log) CheckDisk() error {
	free, err := l.state.Store().FreeDisk()
	if err != nil {
		return err
	}
	if free < 2*diskFloor {
		return fmt.Errorf("the data folder's disk has under %s free; free some space", humanize.IBytes(2*diskFloor))
	}
	return nil
}
