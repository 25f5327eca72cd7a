package replication

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"k8s.io/klog/v2"
)

// hashInterval is long because hashing reads the whole database on every member.
const hashInterval = 6 * time.Hour

// storeHash covers the history between two revisions. Hashes are comparable only if the compaction revisions are equal.
type storeHash struct {
	Hash            uint32 `json:"hash"`
	CompactRevision int64  `json:"compactRevision"`
}

func (r *Replica) hashAt(revision int64) (storeHash, error) {
	hash, _, err := r.Member().Server().KV().HashStorage().HashByRev(revision)
	return storeHash{Hash: hash.Hash, CompactRevision: hash.CompactRevision}, err
}

// verifyHash compares this member's data with the other voting members'. It reports whether at least one has the same.
// If this member is outvoted, its directory is marked to be replaced, and the error wraps ErrRestart.
func (r *Replica) verifyHash(ctx context.Context) (confirmed bool, err error) {
	server := r.Member().Server()
	revision := server.KV().Rev()
	own, err := r.hashAt(revision)
	if err != nil {
		klog.ErrorS(err, "Could not hash the store", "revision", revision)
		return false, nil
	}
	var others []storeHash
	r.poll(ctx)
	for _, member := range r.Status().Members {
		if member.Learner || member.URL == r.config.PeerURL || !member.Reachable {
			continue
		}
		// A member that has not reached the revision yet is left out.
		if hash, err := r.peers.hash(ctx, member.URL, revision); err == nil {
			others = append(others, hash)
		}
	}
	confirmed, outvoted := compareHashes(own, others, server.IsLearner())
	if !outvoted {
		return confirmed, nil
	}
	reason := fmt.Sprintf("its hash at revision %d differs from the other members'", revision)
	if err := r.config.Dir.MarkSuspect(reason); err != nil {
		return false, err
	}
	return false, fmt.Errorf("%w to replace its data: %s", ErrRestart, reason)
}

func (r *Replica) verifyPeriodically() {
	for ticks := time.Tick(hashInterval); ; {
		select {
		case <-r.running.Done():
			return
		case <-ticks:
			if _, err := r.verifyHash(r.running); err != nil {
				r.fail(err)
			}
		}
	}
}

// compareHashes finds a voting member wrong only if two others agree against it. A learner is wrong if any voter disagrees and none agrees.
func compareHashes(own storeHash, others []storeHash, isLearner bool) (confirmed, outvoted bool) {
	votes := map[storeHash]int{}
	for _, other := range others {
		if other.CompactRevision == own.CompactRevision {
			votes[other]++
			outvoted = outvoted || isLearner || votes[other] > 1
		}
	}
	confirmed = votes[own] > 0
	return confirmed, outvoted && !confirmed
}

// restartAfterPanic has the member replaced with a copy. Raft panics if a member has lost entries that it acknowledged,
// as after a volume was rolled back. It returns if the last start already ended this way.
func (r *Replica) restartAfterPanic(message string) {
	r.mu.RLock()
	// Suspect is the reason that MarkSuspect saved in the directory during the previous run.
	repeated := r.local.Suspect != ""
	r.mu.RUnlock()
	if err := r.config.Dir.MarkSuspect(message); err == nil && !repeated {
		klog.ErrorS(Restart(fmt.Errorf("etcd cannot continue: %s", message)), "Could not restart")
	}
}

// Restart replaces this process with a new run of the same command. It returns only on failure.
// Exiting instead would need a supervisor, and would count toward the pod's crash loop backoff.
func Restart(reason error) error {
	klog.InfoS("Restarting", "reason", reason)
	klog.Flush()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, os.Environ())
}
