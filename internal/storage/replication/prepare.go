package replication

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/storage/etcd"
	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

// inspect verifies the member directory. A corrupt one is no error, since the other replicas may have a copy.
func (r *Replica) inspect() (corruption, err error) {
	local, err := r.config.Dir.Inspect()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.local = local
	if errors.Is(err, memberdir.ErrCorrupt) {
		return err, nil
	}
	return nil, err
}

// prepareDirectory returns once the member directory belongs to the etcd cluster in the Record, the replicas' shared ConfigMap.
func (r *Replica) prepareDirectory(ctx context.Context, corruption error) error {
	backoff := wait.Backoff{Duration: retryInterval, Factor: 1.5, Steps: 100, Cap: maxRetryInterval}.DelayFunc()
	for {
		delay := retryInterval
		seen, err := r.observe(ctx, corruption)
		if err == nil {
			next, reason := seen.decide()
			switch next {
			case actionStart:
				return nil
			case actionFail:
				if corruption != nil {
					return etcd.WithRemedy(corruption, r.config.Dir)
				}
				return errors.New(reason)
			case actionWait:
				r.setWaiting(reason)
			default:
				klog.InfoS("Preparing the etcd member", "action", next, "reason", reason)
				err = r.act(ctx, next, seen)
			}
			if next != actionWait && err == nil {
				return nil
			}
		}
		if err != nil && ctx.Err() == nil {
			r.setWaiting(err.Error())
			delay = backoff()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
		// An operator may have deleted the directory meanwhile.
		if corruption, err = r.inspectIfChanged(corruption, err != nil); err != nil {
			return err
		}
	}
}

// inspectIfChanged avoids reading a large database on every retry.
func (r *Replica) inspectIfChanged(known error, acted bool) (corruption, err error) {
	if acted || r.config.Dir.IsEmpty() {
		return r.inspect()
	}
	return known, nil
}

func (r *Replica) observe(ctx context.Context, corruption error) (observation, error) {
	record, err := r.config.Records.Get(ctx)
	if err != nil {
		return observation{}, err
	}
	urls := slices.Clone(r.config.Peers)
	// Current returns the replicas that have reported recently.
	for _, status := range record.Current(time.Now()) {
		urls = append(urls, status.URL)
	}
	others := r.statusOfOthers(ctx, urls)
	r.mu.RLock()
	defer r.mu.RUnlock()
	return observation{Options: r.config.Options, local: r.local, corruption: corruption, record: record, others: others}, nil
}

func (r *Replica) act(ctx context.Context, next action, seen observation) error {
	dir, self := r.config.Dir, r.config.PeerURL
	var err error
	switch next {
	case actionJoin:
		sources := seen.withQuorum()
		err = dir.Replace(func(tmp memberdir.Dir) error {
			return r.peers.join(ctx, sources[rand.IntN(len(sources))].URL, self, tmp)
		})
	case actionReset:
		err = etcd.ForceNewCluster(ctx, dir, self, r.config.Prefix)
	default:
		if seen.local == nil {
			err = etcd.Create(ctx, dir)
		}
		if err == nil {
			err = etcd.ConvertToCluster(dir, self)
		}
	}
	if err != nil {
		return err
	}
	if corruption, err := r.inspect(); corruption != nil || err != nil {
		return errors.Join(corruption, err)
	}
	if next == actionJoin {
		return nil
	}
	return r.recordNewCluster(ctx, seen)
}

// recordNewCluster replaces the recorded cluster with the local one, unless another replica has changed the Record meanwhile.
func (r *Replica) recordNewCluster(ctx context.Context, seen observation) error {
	created, previous := r.Status().ClusterID, seen.record.ClusterID
	_, err := r.config.Records.Update(ctx, func(record *Record) error {
		if record.ClusterID != previous {
			return fmt.Errorf("another replica has bootstrapped the etcd cluster %s meanwhile", record.ClusterID)
		}
		if previous != "" {
			record.PreviousClusterIDs = append(record.PreviousClusterIDs, previous)
		}
		// The other members of this replica's old cluster must follow it, even if that was not the recorded cluster.
		if local := seen.local; local != nil && !local.IsOnlyVoter() && local.ClusterID.String() != previous {
			record.PreviousClusterIDs = append(record.PreviousClusterIDs, local.ClusterID.String())
		}
		record.ClusterID, record.Index, record.ResetFrom = created, 0, ""
		record.Removed = slices.DeleteFunc(record.Removed, func(url string) bool { return url == r.config.PeerURL })
		return nil
	})
	return err
}
