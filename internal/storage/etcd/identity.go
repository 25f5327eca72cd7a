package etcd

import (
	"context"
	"encoding/json"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// Format is the version of the layout in etcd. A release that changes the layout raises it, and migrates.
//
//	1: objects in their preferred version, as JSON or protobuf, under PREFIX/GROUP/RESOURCE/NAMESPACE/NAME
const Format = 1

const (
	identityKey   = "identity"
	checkpointKey = "checkpoint"
)

// Identity says which store this is.
type Identity struct {
	ID     string `json:"id"`
	Format int    `json:"format"`
	// Restored is set from a restore until every object has been marked as observe-only for the controllers.
	Restored bool `json:"restored,omitempty"`
	// Restoring is set while a restore writes, so that a partly restored store is never served.
	Restoring bool `json:"restoring,omitempty"`
}

// Identity returns the store's identity, which a new store gets now, and its current revision.
func (c *Client) Identity(ctx context.Context) (Identity, int64, error) {
	identity, at, err := c.Locate(ctx)
	return identity, at.Revision, err
}

// Position says how far a store's history has got. Neither number ever decreases in one store.
type Position struct {
	Revision int64
	// Checkpoint counts the calls of AdvanceCheckpoint. Unlike the revision, it goes back with the data
	// even if a snapshot is restored with --bump-revision.
	Checkpoint int64
}

// IsBefore reports whether a store at this position lacks writes that the other position has.
func (p Position) IsBefore(other Position) bool {
	return p.Revision < other.Revision || p.Checkpoint < other.Checkpoint
}

// AdvanceCheckpoint increments the store's checkpoint.
func (c *Client) AdvanceCheckpoint(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := c.etcd.Put(ctx, c.key(checkpointKey), ""); err != nil {
		return fmt.Errorf("advancing the store's checkpoint: %w", err)
	}
	return nil
}

// Locate is Identity with the store's whole position, in one request.
func (c *Client) Locate(ctx context.Context) (Identity, Position, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	key := c.key(identityKey)
	response, err := c.etcd.Txn(ctx).Then(clientv3.OpGet(key), clientv3.OpGet(c.key(checkpointKey))).Commit()
	if err != nil {
		return Identity{}, Position{}, fmt.Errorf("reading from etcd at %v: %w", c.etcd.Endpoints(), err)
	}
	stored, checkpoint := response.Responses[0].GetResponseRange(), response.Responses[1].GetResponseRange()
	if len(stored.Kvs) == 0 {
		fresh := Identity{ID: string(uuid.NewUUID()), Format: Format}
		// Another replica may be doing the same.
		if err := c.putIdentity(ctx, fresh, clientv3.Compare(clientv3.CreateRevision(key), "=", 0)); err != nil {
			return Identity{}, Position{}, err
		}
		return c.Locate(ctx)
	}
	var identity Identity
	if err := json.Unmarshal(stored.Kvs[0].Value, &identity); err != nil {
		return Identity{}, Position{}, fmt.Errorf("decoding %s: %w", key, err)
	}
	if identity.Format > Format {
		return Identity{}, Position{}, fmt.Errorf("the store has format %d, and this release reads up to %d: use a newer mlplane", identity.Format, Format)
	}
	at := Position{Revision: response.Header.Revision}
	if len(checkpoint.Kvs) > 0 {
		at.Checkpoint = checkpoint.Kvs[0].Version
	}
	return identity, at, nil
}

// SetIdentity replaces the store's identity.
func (c *Client) SetIdentity(ctx context.Context, identity Identity) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.putIdentity(ctx, identity)
}

func (c *Client) putIdentity(ctx context.Context, identity Identity, onlyIf ...clientv3.Cmp) error {
	value, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	if _, err := c.etcd.Txn(ctx).If(onlyIf...).Then(clientv3.OpPut(c.key(identityKey), string(value))).Commit(); err != nil {
		return fmt.Errorf("writing the store's identity: %w", err)
	}
	return nil
}
