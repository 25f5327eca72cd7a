package replication

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	commandPollInterval = 500 * time.Millisecond
	commandTimeout      = 5 * time.Minute
)

// await polls the Record, the replicas' shared ConfigMap, for as long as check returns a pending error.
func (s RecordStore) await(ctx context.Context, check func(Record) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, commandPollInterval, commandTimeout, true, func(ctx context.Context) (bool, error) {
		record, err := s.Get(ctx)
		if err != nil {
			return false, err
		}
		last = check(record)
		_, isPending := errors.AsType[pending](last)
		return !isPending, nil
	})
	if wait.Interrupted(err) && last != nil {
		return fmt.Errorf("timed out: %w", last)
	}
	return errors.Join(err, last)
}

// pending describes a state that may still change.
type pending string

func (p pending) Error() string { return string(p) }

// Remove takes replicas out of the cluster, and keeps them out. It returns once the remaining members no longer need them for a quorum.
func (s RecordStore) Remove(ctx context.Context, urls []string) error {
	if _, err := s.Update(ctx, func(record *Record) error { return record.remove(urls, time.Now()) }); err != nil {
		return err
	}
	return s.await(ctx, func(record Record) error {
		leader, found := record.Leader(time.Now())
		if !found || slices.ContainsFunc(leader.Members, func(member Member) bool { return slices.Contains(urls, member.URL) }) {
			return pending("the members are not removed yet: keep their replicas running, and see `mlplane members list`")
		}
		return nil
	})
}

func (r *Record) remove(urls []string, now time.Time) error {
	leader, found := r.Leader(now)
	if !found {
		return errors.New("the etcd cluster has no leader, so its members cannot change; see `mlplane members list`")
	}
	for _, url := range urls {
		_, isMember := leader.Member(url)
		if _, reports := r.Replicas[url]; !isMember && !reports && !slices.Contains(r.Removed, url) {
			return fmt.Errorf("%s is not a member; see `mlplane members list`", url)
		}
	}
	r.Removed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Removed, urls))))
	var voters, reachable int
	for _, member := range leader.Members {
		if !member.Learner && !slices.Contains(r.Removed, member.URL) {
			voters++
			if member.Reachable {
				reachable++
			}
		}
	}
	if reachable <= voters/2 {
		return fmt.Errorf("that would leave %d voting member(s), of which %d are reachable, and so no quorum", voters, reachable)
	}
	return nil
}

// Add undoes Remove. The replicas join when they run.
func (s RecordStore) Add(ctx context.Context, urls []string) error {
	_, err := s.Update(ctx, func(record *Record) error {
		for _, url := range urls {
			if !slices.Contains(record.Removed, url) {
				return fmt.Errorf("%s was not removed; any other replica joins by itself when it starts with --etcd-peers", url)
			}
		}
		record.Removed = slices.DeleteFunc(record.Removed, func(url string) bool { return slices.Contains(urls, url) })
		return nil
	})
	return err
}

// Reset has one running replica replace a cluster that has no quorum with a new one that has its data. It returns once that has a leader.
// Unless force is set, it fails if another running replica has newer data.
func (s RecordStore) Reset(ctx context.Context, from string, force bool) error {
	before, err := s.Get(ctx)
	if err != nil {
		return err
	}
	if err := s.await(ctx, func(record Record) error { return record.checkReset(before, from, force, time.Now()) }); err != nil {
		return err
	}
	if _, err := s.Update(ctx, func(record *Record) error {
		if record.ClusterID != before.ClusterID {
			return errors.New("the etcd cluster was replaced meanwhile")
		}
		record.ResetFrom = from
		return nil
	}); err != nil {
		return err
	}
	return s.await(ctx, func(record Record) error {
		_, hasLeader := record.Leader(time.Now())
		switch replaced := record.ClusterID != before.ClusterID; {
		case replaced && hasLeader:
			return nil
		case !replaced && record.ResetFrom != from:
			return errors.New("the reset was canceled, because the etcd cluster regained its quorum or another reset was requested")
		}
		return pending(fmt.Sprintf("%s has not finished the reset; see its log", from))
	})
}

// checkReset trusts only the reports that arrived after before was read, since earlier ones may be from replicas that have died.
func (r Record) checkReset(before Record, from string, force bool, now time.Time) error {
	source, known := r.Replicas[from]
	switch {
	case !known:
		return fmt.Errorf("no replica with the peer URL %s has reported: start it, and see `mlplane members list`", from)
	case !source.Time.After(before.Replicas[from].Time):
		return pending(fmt.Sprintf("the replica %s is not running", from))
	}
	var outdated error
	for _, status := range r.Current(now) {
		var rejection error
		switch {
		case status.URL == from && status.ClusterID == "":
			rejection = fmt.Errorf("%s has no usable data: choose another replica, or restore a backup into its data directory", from)
		case status.Leader == status.URL:
			rejection = errors.New("the etcd cluster has a quorum, so it needs no reset; to replace its data, stop the other replicas first")
		case status.ClusterID == r.ClusterID && source.ClusterID == r.ClusterID && status.Index > source.Index && !force:
			rejection = fmt.Errorf("%s has newer data (index %d against %d): reset from that replica, or give --force", status.URL, status.Index, source.Index)
		}
		if rejection != nil && status.Time.After(before.Replicas[status.URL].Time) {
			return rejection
		} else if rejection != nil {
			outdated = pending(rejection.Error())
		}
	}
	return outdated
}
