package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const serversKey = "servers"

// ErrInUse reports that a server is running on the store.
var ErrInUse = errors.New("an mlplane server is using this store: stop all replicas first")

// RegisterServer marks the store as in use, until the returned function is called or the process ends.
// A failure is only logged and retried, because a full etcd grants no leases and must still be served.
func (c *Client) RegisterServer(ctx context.Context) (unregister func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	attempted, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			// No other process uses this name, so the lock is only a key with a lease.
			lease, release, err := c.campaign(ctx, serversKey+"/"+string(uuid.NewUUID()))
			select {
			case attempted <- struct{}{}:
			default:
			}
			if err != nil {
				klog.V(1).InfoS("Could not mark the store as in use", "err", err)
				return
			}
			defer release()
			<-lease.Done()
		}, time.Second)
	}()
	<-attempted
	return func() {
		cancel()
		<-done
	}
}

// EnsureUnused returns ErrInUse if a server is running on the store. It waits for the lease of one that was killed to expire.
func (c *Client) EnsureUnused(ctx context.Context) error {
	for deadline := time.Now().Add((leaseSeconds + 2) * time.Second); !c.exclusive; time.Sleep(time.Second / 2) {
		if inUse, err := c.hasServers(ctx); err != nil || !inUse {
			return err
		}
		if time.Now().After(deadline) {
			return ErrInUse
		}
	}
	return nil
}

// hasServers also counts the candidates of the leader election, which include servers of releases that do not register.
func (c *Client) hasServers(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, name := range []string{serversKey, leaderElection} {
		found, err := c.etcd.Get(ctx, c.key(name)+"/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil {
			return false, fmt.Errorf("reading from etcd at %v: %w", c.etcd.Endpoints(), err)
		}
		if found.Count > 0 {
			return true, nil
		}
	}
	return false, nil
}
