package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/backup"
)

// checker prints findings, and counts those that need action.
type checker struct {
	*Cluster
	problems int
}

func (c *checker) print(result, format string, args ...any) {
	fmt.Fprintf(c.out, "  %-8s %s\n", result, fmt.Sprintf(format, args...))
}

func (c *checker) problem(format string, args ...any) {
	c.problems++
	c.print("PROBLEM", format, args...)
}

// Check prints what mlplane would register, which CRDs it would hide or adopt (migrate their objects into its store),
// and whether it responds where it is registered. It changes nothing, and fails if it finds a problem.
func (c *Cluster) Check(ctx context.Context, namespace string, selection apiservice.Selection) error {
	groups, err := c.observe(ctx)
	if err != nil {
		return err
	}
	var report corev1.ConfigMap
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: apiservice.ReportName}, &report); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the server's report: %w", err)
	}
	check := &checker{Cluster: c}
	for _, group := range groups {
		fmt.Fprintln(c.out, group.Name)
		excluded := slices.Contains(apiservice.ExcludedGroups(&report), group.Name)
		switch {
		case !slices.Contains(selection.APIGroups, group.Name), excluded && !group.IsRegistered():
			check.print("skip", "%s", apiservice.ExcludedReport)
		case group.AwaitsAdoption():
			err = check.adoption(ctx, group, selection.DropVersions)
		default:
			if excluded {
				// The group stays registered because it still has objects.
				i := slices.IndexFunc(group.Versions, func(version string) bool { return apiservice.IsOurs(group.Services[version]) })
				check.problem("%s", report.Data[group.Services[group.Versions[i]].Name])
			}
			check.versions(group)
			check.requests(ctx, group)
		}
		if err != nil {
			return err
		}
	}
	if err := check.server(ctx, namespace, &report, groups); err != nil {
		return err
	}
	if err := check.members(ctx, namespace); err != nil {
		return err
	}
	if check.problems > 0 {
		return fmt.Errorf("found %d problem(s)", check.problems)
	}
	return nil
}

// server reports what blocks every group, and what a list does not show.
func (c *checker) server(ctx context.Context, namespace string, report *corev1.ConfigMap, groups []apiservice.Group) error {
	uninstalling, err := c.isUninstalling(ctx, namespace)
	if err != nil {
		return fmt.Errorf("reading the store's record: %w", err)
	}
	// A registered server gives its rejection in the response to a list. The report may then be that of another server.
	rejection := report.Data[apiservice.RejectionReport]
	switch {
	case rejection != "" && !slices.ContainsFunc(groups, apiservice.Group.IsRegistered):
		fmt.Fprintln(c.out, "server")
		c.problem("%s", escaped(rejection))
	case uninstalling:
		fmt.Fprintln(c.out, "server")
		c.problem("%s", apiservice.UninstallMessage(namespace))
	}
	return nil
}

func (c *checker) adoption(ctx context.Context, group apiservice.Group, dropVersions []string) error {
	cluster, err := crdmigration.NewCluster(c.config, c.client, dropVersions)
	if err != nil {
		return err
	}
	result, err := cluster.Preflight(ctx, group.Group, c.kinds)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(result.Objects)) {
		c.print("adopt", "%s holds %d object(s); the group is registered only with --adopt-crds, which takes them over", name, result.Objects[name])
	}
	for _, version := range group.Versions[1:] {
		if foreign := group.ForeignIn(version); len(foreign) > 0 {
			c.print("skip", "%s stays with %s", version, strings.Join(foreign, ", "))
		}
	}
	// Dropped describes the API versions that the administrator has agreed to stop serving.
	for _, effect := range result.Dropped {
		c.print("drop", "%s", effect)
	}
	for _, obstacle := range result.Obstacles {
		c.problem("%s", obstacle)
	}
	return nil
}

func (c *checker) versions(group apiservice.Group) {
	decisions := group.Decide()
	reachable := slices.ContainsFunc(decisions, func(v apiservice.Decision) bool { return v.Register })
	for _, decision := range decisions {
		switch {
		case !decision.Register && reachable:
			c.print("skip", "%s: %s", decision.Version, decision)
		case decision.Problem != "":
			c.problem("%s: %s", decision.Version, decision)
		case apiservice.IsOurs(group.Services[decision.Version]):
			c.print("ok", "%s is registered", decision.Version)
		default:
			c.print("ok", "%s is free, and will be registered", decision.Version)
		}
	}
}

// requests lists each kind through the host (the cluster's kube-apiserver).
// An APIService's Available condition is not enough, because its probe skips TLS verification.
func (c *checker) requests(ctx context.Context, group apiservice.Group) {
	for _, names := range genericregistry.NamesOf(c.kinds) {
		if names.Group != group.Name || !group.IsRegistered() {
			continue
		}
		objects, err := backup.List(ctx, c.config, names)
		if err != nil {
			c.problem("%v", err)
			continue
		}
		c.print("ok", "listed %d %s from mlplane through the host", len(objects), names.Plural)
		for _, object := range objects {
			// The annotation marks a stub for an object that the store lacks or cannot decode.
			if message := object.GetAnnotations()[kinds.PlaceholderAnnotation]; message != "" {
				c.problem("%s", escaped(message))
			}
		}
	}
}
