package cloudwatch

import (
	"maps"
	"time"
)

// maxDelay is how far a line may trail the lines of other instances on its way to CloudWatch, and still be found.
const maxDelay = 2 * time.Minute

// cursor is a place in a log whose lines do not arrive in the order of their times. Those are in milliseconds.
//
// CloudWatch has no token for "what has arrived since". So the recent past is read again, and what was seen is skipped.
type cursor struct {
	// settled is the time before which nothing is read any more.
	settled int64
	// newest is the time of the newest line that was seen.
	newest int64
	// seen has the time of each event from settled on, by ID.
	seen map[string]int64
}

func newCursor(from int64) cursor {
	return cursor{settled: from, newest: from, seen: map[string]int64{}}
}

// visit reports whether an event is new.
func (c *cursor) visit(id string, at int64) bool {
	if _, known := c.seen[id]; known {
		return false
	}
	c.seen[id] = at
	// One instance's wrong clock must not hide the lines of the others.
	c.newest = max(c.newest, min(at, time.Now().UnixMilli()))
	return true
}

// settle takes note that a read from settled on has come as far as a time.
func (c *cursor) settle(reached int64) {
	c.settled = max(c.settled, reached-maxDelay.Milliseconds())
	maps.DeleteFunc(c.seen, func(_ string, at int64) bool { return at < c.settled })
}
