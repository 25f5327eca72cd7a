package apiservice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kinds"
)

const excluded = "--api-groups leaves it out"

// ExcludedReport is the report's entry for a version of a group that is not selected.
const ExcludedReport = "not registered: " + excluded

// Selection holds the administrator's choice of what to register. The server and `mlplane check` take the same flags.
type Selection struct {
	// APIGroups lists the groups to register.
	APIGroups []string
	// DropVersions lists the versions, as GROUP/VERSION, in which a CRD migration (--adopt-crds) may stop serving our kinds.
	DropVersions []string
}

func allGroups() []string {
	var served []genericregistry.Names
	for _, kind := range kinds.All {
		served = append(served, kind.Names)
	}
	var groups []string
	for _, group := range genericregistry.Groups(served) {
		groups = append(groups, group.Name)
	}
	return groups
}

// AddFlags registers the flags.
func (s *Selection) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.APIGroups, "api-groups", allGroups(), "API groups to register with the host cluster, and to run controllers for.")
	flags.StringSliceVar(&s.DropVersions, "drop-versions", nil,
		"Allow an adoption after which these versions, such as kubeflow.org/v1, no longer serve mlplane's kinds.")
}

// Validate checks the flags.
func (s *Selection) Validate() error {
	var errs []error
	known := allGroups()
	if len(s.APIGroups) == 0 {
		errs = append(errs, errors.New("--api-groups: name at least one group"))
	}
	for _, group := range s.APIGroups {
		if !slices.Contains(known, group) {
			errs = append(errs, fmt.Errorf("--api-groups: unknown group %q; use any of %s", group, strings.Join(known, ",")))
		}
	}
	for _, value := range s.DropVersions {
		if parsed, _ := schema.ParseGroupVersion(value); !slices.Contains(known, parsed.Group) || parsed.Version == "" {
			errs = append(errs, fmt.Errorf("--drop-versions: %q is not GROUP/VERSION in one of mlplane's groups, such as kubeflow.org/v1", value))
		}
	}
	return errors.Join(errs...)
}

func (r *Registrar) markExcluded(ctx context.Context, group *Group) error {
	group.Excluded = !slices.Contains(r.APIGroups, group.Name)
	for _, kind := range r.Kinds {
		if group.Excluded && kind.Describe().Group == group.Name {
			stored, err := kind.Stored(ctx)
			if err != nil {
				return err
			}
			group.StoredObjects += len(stored)
		}
	}
	return nil
}

// decideExcluded unregisters a group, unless that would hide objects that may still own pods or endpoints.
func (g Group) decideExcluded() []Decision {
	decisions := make([]Decision, len(g.Versions))
	for i, version := range g.Versions {
		decisions[i] = Decision{GroupVersion: schema.GroupVersion{Group: g.Name, Version: version}, Problem: excluded}
		if g.StoredObjects > 0 && IsOurs(g.Services[version]) {
			decisions[i].Register = true
			decisions[i].Problem = fmt.Sprintf("%s, so no controller runs for its %d object(s); add the group again, and delete them first", excluded, g.StoredObjects)
		}
	}
	return decisions
}
