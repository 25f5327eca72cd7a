package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"k8s.io/klog/v2"
)

// statusRetention is how long the status of a replica that no longer reports stays in the Record, the shared ConfigMap.
const statusRetention = 24 * time.Hour

// recordSyncer publishes a replica's status, and carries out what the Record asks of a running member.
type recordSyncer struct {
	*Replica
	// last is the latest Record of this member's cluster. It is written back if the ConfigMap is deleted.
	last Record
}

func (s *recordSyncer) sync(ctx context.Context) error {
	status := s.Status()
	// In the Record, ResetFrom is the replica whose data is to start a new cluster, and Removed lists those that must leave.
	record, err := s.config.Records.Update(ctx, func(record *Record) error {
		s.publish(record, status)
		return nil
	})
	if err != nil || status.MemberID == "" {
		return err
	}
	switch {
	case record.ClusterID != "" && record.ClusterID != status.ClusterID:
		return fmt.Errorf("%w: ConfigMap %s names another etcd cluster", ErrRestart, ConfigMapName)
	case record.ResetFrom == status.URL && status.Leader == "":
		return fmt.Errorf("%w: `mlplane members reset` was run", ErrRestart)
	}
	s.last = record
	if status.Leader != status.URL {
		return nil
	}
	return s.removeMembers(ctx, status, record.Removed)
}

func (s *recordSyncer) publish(record *Record, status Status) {
	if record.ClusterID == "" && status.HasQuorum() {
		record.ClusterID, record.Index = status.ClusterID, s.last.Index
		record.PreviousClusterIDs, record.Removed = s.last.PreviousClusterIDs, s.last.Removed
	}
	if record.ClusterID == status.ClusterID && status.Leader == status.URL && record.ResetFrom != "" {
		klog.InfoS("Canceling the reset, because the etcd cluster has a quorum", "from", record.ResetFrom)
		record.ResetFrom = ""
	}
	if published := record.Replicas[status.URL]; !published.sameState(status) || status.Time.Sub(published.Time).Abs() > heartbeatInterval {
		record.Replicas[status.URL] = status
		maps.DeleteFunc(record.Replicas, func(_ string, other Status) bool { return status.Time.Sub(other.Time) > statusRetention })
	}
}

// removeMembers runs on the raft leader, and makes at most one change.
func (s *recordSyncer) removeMembers(ctx context.Context, status Status, removed []string) error {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	server := s.Member().Server()
	member, moveLeader, found := nextRemoval(status, removed)
	if !found {
		return nil
	}
	id, err := types.IDFromString(member.ID)
	if err != nil {
		return err
	}
	if moveLeader {
		klog.InfoS("Transferring the etcd leadership before this member is removed", "to", member.URL)
		return server.MoveLeader(ctx, server.Lead(), uint64(id))
	}
	if _, err := server.RemoveMember(ctx, uint64(id)); err != nil {
		return fmt.Errorf("removing the etcd member %s: %w", member.URL, err)
	}
	klog.InfoS("Removed an etcd member", "peerURL", member.URL)
	return nil
}

// nextRemoval returns the member to remove next, or the one to transfer the leadership to first.
// Unreachable members go first, and nothing is removed unless a reachable voter remains, so that the quorum is never lost.
func nextRemoval(leader Status, removed []string) (member Member, moveLeader, found bool) {
	var leaving, staying []Member
	for _, member := range leader.Members {
		if slices.Contains(removed, member.URL) {
			leaving = append(leaving, member)
		} else if member.Reachable && !member.Learner {
			staying = append(staying, member)
		}
	}
	switch {
	case len(leaving) == 0 || len(staying) == 0:
		return Member{}, false, false
	case slices.Contains(removed, leader.URL):
		return slices.MinFunc(staying, func(a, b Member) int { return cmp.Compare(a.Lag, b.Lag) }), true, true
	}
	return leaving[max(0, slices.IndexFunc(leaving, func(member Member) bool { return !member.Reachable }))], false, true
}
