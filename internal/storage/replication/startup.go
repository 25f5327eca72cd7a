package replication

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/storage/etcd"
)

const (
	retryInterval    = 500 * time.Millisecond
	maxRetryInterval = 10 * time.Second
)

func (r *Replica) becomeVoter(ctx context.Context, corruption error) error {
	if err := r.prepareDirectory(ctx, corruption); err != nil {
		return err
	}
	member, err := etcd.Start(etcd.Config{Dir: r.config.Dir, Quota: r.config.Quota, Peers: &etcd.PeerConfig{
		URL: *r.url, TLS: r.tls, OnPanic: r.restartAfterPanic, QuorumLacksDisk: func() bool { return r.Status().quorumLacksDisk() },
	}})
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.member, r.raftHandler = member, etcdhttp.NewPeerHandler(member.Server().Logger(), member.Server())
	r.mu.Unlock()
	if err := r.awaitQuorum(ctx); err != nil {
		return err
	}
	if err := r.promote(ctx); err != nil {
		return err
	}
	// This removes the marker that an earlier run left if it found its own data inconsistent.
	if err := r.config.Dir.ClearSuspect(); err != nil {
		return err
	}
	r.setWaiting("")
	klog.InfoS("This replica is a voting etcd member", "peerURL", r.config.PeerURL, "memberID", member.Server().MemberID())
	return nil
}

// awaitQuorum suggests a reset only after waiting longer than a healthy start takes.
func (r *Replica) awaitQuorum(ctx context.Context) error {
	r.setWaiting("waiting for an etcd quorum")
	usual, cancel := context.WithTimeout(ctx, maxRetryInterval)
	defer cancel()
	if err := r.Member().WaitReady(usual); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	r.setWaiting("there is no etcd quorum: start the other replicas, or run `mlplane members reset` if most are lost permanently")
	return r.Member().WaitReady(ctx)
}

// promote verifies the member's data against the other members, and makes a learner a voting member.
func (r *Replica) promote(ctx context.Context) error {
	server := r.Member().Server()
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		if r.hasStopped() {
			return false, etcd.ErrStopped
		}
		confirmed, err := r.verifyHash(ctx)
		if err != nil || !server.IsLearner() {
			return true, err
		}
		r.setWaiting("this replica is catching up as an etcd learner")
		if confirmed && r.recordIndex(ctx) == nil {
			// etcd rejects the promotion until the learner has caught up.
			_, err := server.PromoteMember(ctx, uint64(server.MemberID()))
			klog.V(1).InfoS("Requested promotion to a voting member", "err", err)
		}
		return !server.IsLearner(), nil
	})
}

// recordIndex saves the raft index in the shared ConfigMap. That prevents an old copy of the first member's directory,
// taken while it was the only voter, from electing itself later.
func (r *Replica) recordIndex(ctx context.Context) error {
	status := r.Status()
	_, err := r.config.Records.Update(ctx, func(record *Record) error {
		if record.ClusterID == status.ClusterID {
			record.Index = max(record.Index, status.Index)
		}
		return nil
	})
	return err
}

func (r *Replica) setWaiting(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reason != "" && reason != r.waiting {
		klog.InfoS("Not serving yet", "reason", reason)
	}
	r.waiting = reason
}
