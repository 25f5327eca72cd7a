package apiservice

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// needsAdoption reports whether the group's CRDs are to be adopted: their objects migrated into mlplane's store.
func (r *Registrar) needsAdoption(group Group) bool {
	return r.Adopt && group.AwaitsAdoption() && slices.Contains(r.APIGroups, group.Name) || group.IsBeingAdopted()
}

// adoptIfDue adopts a group's CRDs if that is allowed and safe, or resumes an adoption. It returns the group's new state.
func (r *Registrar) adoptIfDue(ctx context.Context, group Group, storeID string) (Group, error) {
	if !r.needsAdoption(group) {
		return group, nil
	}
	cluster, err := crdmigration.NewCluster(r.HostConfig, r.Host, r.DropVersions)
	if err != nil {
		return group, err
	}
	kinds := slices.DeleteFunc(slices.Clone(r.Kinds), func(kind *genericregistry.Storage) bool { return kind.Describe().Group != group.Name })
	adopter := crdmigration.Adopter{Cluster: cluster, Kinds: kinds, BackupDir: r.BackupDir}
	reason := "mlplane is taking over the objects of the CRDs in " + group.Name + "; try again shortly"
	// The cache has no schemas, and another replica may have acted since.
	observe := func(ctx context.Context) error {
		groups, err := Observe(ctx, r.Host, r.Host, genericregistry.NamesOf(kinds))
		if err == nil {
			group = groups[0]
		}
		return err
	}
	if !group.IsBeingAdopted() {
		if group.Obstacles, err = group.findObstacles(ctx, adopter); err != nil {
			group.Obstacles = append(group.Obstacles, withAdvice(err))
		}
		if len(group.Obstacles) > 0 {
			return group, nil
		}
	}
	// The group responds with 503 during the migration.
	r.Fences[group.Name].Block(reason)
	err = r.Store.WithLock(ctx, "adoption", func(ctx context.Context) error {
		if err := observe(ctx); err != nil || !group.AwaitsAdoption() && !group.IsBeingAdopted() {
			return err
		}
		if err := adopter.Run(ctx, group.Group, group.IsRegistered(), func(ctx context.Context, version string) error {
			// The adopter has deleted the local APIService.
			if err := observe(ctx); err != nil {
				return err
			}
			return r.claim(ctx, group, version, storeID)
		}); err != nil {
			return err
		}
		return observe(ctx)
	})
	return group, err
}

func (g Group) findObstacles(ctx context.Context, adopter crdmigration.Adopter) ([]string, error) {
	obstacles, err := adopter.Obstacles(ctx, g.Group)
	for _, version := range g.Versions {
		if belongsToAnotherServer(g.Services[version]) {
			obstacles = append(obstacles, fmt.Sprintf("the APIService %s belongs to another server", g.Services[version].Name))
		}
	}
	return obstacles, err
}

// reportFailedAdoption keeps the group responding with 503, because its objects may be partly copied.
func (r *Registrar) reportFailedAdoption(group Group, err error, report map[string]string) {
	reason := "the adoption of the CRDs in " + group.Name + " has failed, and is retried: " + withAdvice(err)
	if !isRace(err) {
		// Unlike Block, Disable also fails the group's discovery, so that the host's controllers do not wait for it.
		r.Fences[group.Name].Disable(reason)
	}
	for _, version := range group.Versions {
		report[serviceName(schema.GroupVersion{Group: group.Name, Version: version})] = "failed: " + reason
	}
}

func withAdvice(err error) string {
	if apierrors.IsForbidden(err) {
		return err.Error() + "; apply the ClusterRole mlplane-adoption, from artifacts/deploy/rbac/adoption.yaml"
	}
	return err.Error()
}
