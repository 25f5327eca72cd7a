package replication

import (
	"fmt"
	"slices"

	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

type action string

const (
	// actionStart starts the member from its directory.
	actionStart action = "start"
	// actionBootstrap makes the local store, or a new one, the first member of the cluster.
	actionBootstrap action = "bootstrap"
	// actionReset replaces the recorded cluster (the one in the replicas' shared ConfigMap) with a new one that has the local data.
	actionReset action = "reset"
	// actionJoin replaces the local data with a copy from the cluster.
	actionJoin action = "join"
	actionWait action = "wait"
	actionFail action = "fail"
)

// observation is what a starting replica knows.
type observation struct {
	Options
	// local is nil if the member directory is empty, or if corruption is set.
	local      *memberdir.State
	corruption error
	record     Record
	// others are the statuses of the other replicas that responded.
	others []Status
}

// withQuorum returns the other replicas that can add a member to the recorded cluster.
func (o observation) withQuorum() []Status {
	return slices.DeleteFunc(slices.Clone(o.others), func(other Status) bool {
		return !other.HasQuorum() || other.Leader == o.PeerURL || o.record.ClusterID != "" && other.ClusterID != o.record.ClusterID
	})
}

// mayBootstrap reports whether no cluster is known to exist, and this replica is the one to bootstrap it.
func (o observation) mayBootstrap() bool {
	return o.record.ClusterID == "" && o.PeerURL == o.Peers[0] && !slices.ContainsFunc(o.others, func(other Status) bool { return other.ClusterID != "" })
}

// decide returns what a starting replica does next, and why.
func (o observation) decide() (action, string) {
	switch {
	case o.record.ResetFrom == o.PeerURL && o.local != nil && len(o.withQuorum()) == 0:
		return actionReset, "`mlplane members reset` was run"
	case slices.Contains(o.record.Removed, o.PeerURL):
		return actionWait, fmt.Sprintf("this replica was removed from the cluster: stop it, or run `mlplane members add %s`", o.PeerURL)
	case o.corruption != nil && (o.mayBootstrap() || len(o.Peers) == 1):
		return actionFail, o.corruption.Error()
	case o.corruption != nil:
		return o.joinBecause(o.corruption.Error())
	case o.local == nil && o.mayBootstrap():
		return actionBootstrap, "this is the first replica, and there is no cluster"
	case o.local == nil:
		return o.joinBecause("this replica has no data")
	}
	return o.decideWithData()
}

// decideWithData handles a readable member directory. local.Suspect is set if the last run found its own data inconsistent,
// and record.Index is a raft index at which the cluster already had several members.
func (o observation) decideWithData() (action, string) {
	local, recorded, running := o.local.ClusterID.String(), o.record.ClusterID, o.withQuorum()
	if recorded == "" && len(running) > 0 {
		recorded = running[0].ClusterID
	}
	switch {
	case slices.Contains(o.record.PreviousClusterIDs, local):
		return o.joinBecause("the cluster was reset from another replica")
	case recorded != "" && recorded != local:
		return actionWait, fmt.Sprintf("this replica's data is not from the recorded etcd cluster: to make it the store of all replicas, "+
			"stop the others and run `mlplane members reset --from %s`; to discard it, delete the directory etcd in the data directory", o.PeerURL)
	case o.local.PeerURL() == "" || len(running) > 0 && !slices.ContainsFunc(running, o.knowsLocalMember):
		return o.joinBecause("this replica's member was removed")
	case o.local.IsOnlyVoter() && (o.local.LastIndex < o.record.Index || len(running) > 0):
		return o.joinBecause("this replica's data is a copy from before the cluster grew")
	case o.local.PeerURL() != o.PeerURL:
		return o.decideWithOtherURL()
	case len(running) > 0 && o.local.Suspect != "":
		return actionJoin, "etcd could not continue with this replica's data: " + o.local.Suspect
	}
	return actionStart, "this replica is a member"
}

func (o observation) knowsLocalMember(other Status) bool {
	return slices.ContainsFunc(other.Members, func(member Member) bool { return member.ID == o.local.MemberID.String() })
}

// decideWithOtherURL handles a store that was written without replication, or under another peer URL.
func (o observation) decideWithOtherURL() (action, string) {
	switch {
	case !o.local.IsOnlyVoter():
		return actionFail, fmt.Sprintf("the data directory belongs to the member %s, but --etcd-peer-url is %s", o.local.PeerURL(), o.PeerURL)
	case o.mayBootstrap() || o.record.ClusterID != "":
		return actionBootstrap, "this replica brings a single-member store"
	}
	return actionWait, "this replica has a single-member store, but only the first of --etcd-peers may bring one, and no other replica may have data: " +
		"list the replica with the right store first, and delete the directory etcd in the others' data directories"
}

func (o observation) joinBecause(reason string) (action, string) {
	switch {
	case len(o.withQuorum()) > 0:
		return actionJoin, reason
	case o.record.ClusterID == "":
		return actionWait, fmt.Sprintf("%s, and waits for a cluster to join; %s bootstraps it, unless another replica has data", reason, o.Peers[0])
	}
	return actionWait, reason + ", and no other replica has a quorum; if that is permanent, run `mlplane members reset` for a replica with data, or restore a backup"
}
