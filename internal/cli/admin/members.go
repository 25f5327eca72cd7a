package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mlplane/mlplane/internal/storage/replication"
)

// maxLag is the number of raft entries by which a healthy member may be behind.
const maxLag = 1000

// Members gives access to the etcd membership of the installation in a namespace.
func (c *Cluster) Members(namespace string) replication.RecordStore {
	return replication.RecordStore{Host: c.client, Namespace: namespace}
}

// ListMembers prints the etcd members, their leader and their lag. It fails if it finds a problem.
func (c *Cluster) ListMembers(ctx context.Context, namespace string) error {
	// The record holds the status that each replica last reported. Current leaves out the replicas that no longer report.
	record, err := c.Members(namespace).Get(ctx)
	if err != nil {
		return err
	}
	if len(record.Current(time.Now())) == 0 {
		return fmt.Errorf("no replica with --etcd-peers is running for the namespace %s", namespace)
	}
	check := &checker{Cluster: c}
	check.printMembers(record, time.Now())
	if check.problems > 0 {
		return fmt.Errorf("found %d problem(s)", check.problems)
	}
	return nil
}

// members prints nothing for an installation without --etcd-peers.
func (c *checker) members(ctx context.Context, namespace string) error {
	record, err := c.Members(namespace).Get(ctx)
	switch {
	case apierrors.IsForbidden(err):
		fmt.Fprintln(c.out, "etcd")
		c.print("skip", "%v", err)
	case err != nil:
		return err
	case len(record.Current(time.Now())) > 0:
		c.printMembers(record, time.Now())
	}
	return nil
}

func (c *checker) printMembers(record replication.Record, now time.Time) {
	fmt.Fprintln(c.out, "etcd")
	leader, hasLeader := record.Leader(now)
	if !hasLeader {
		c.problem("there is no leader: start the missing replicas, or run `mlplane members reset` if most are lost permanently")
	}
	for _, member := range leader.Members {
		switch {
		case !member.Reachable:
			c.problem("%s: member, unreachable from the leader", member.URL)
		case member.DiskLow:
			c.problem("%s: member, with a nearly full disk", member.URL)
		case member.Learner:
			c.problem("%s: learner, not voting yet, lag %d", member.URL, member.Lag)
		case member.Lag > maxLag:
			c.problem("%s: follower, lag %d", member.URL, member.Lag)
		case member.URL == leader.URL:
			c.print("ok", "%s: leader, lag %d", member.URL, member.Lag)
		default:
			c.print("ok", "%s: follower, lag %d", member.URL, member.Lag)
		}
	}
	for _, status := range record.Current(now) {
		switch {
		case slices.Contains(record.Removed, status.URL):
		case status.Waiting != "":
			c.problem("%s: not serving, at index %d: %s", status.URL, status.Index, status.Waiting)
		case status.Leader == "":
			c.problem("%s: running without a leader, at index %d", status.URL, status.Index)
		}
	}
	for _, url := range record.Removed {
		c.print("skip", "%s: removed, until `mlplane members add`", url)
	}
}
