package apply

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Application is the rendered form of an application.
type Application struct {
	Name      string
	DependsOn []string
	// Revision changes whenever the application's sources or settings do.
	Revision string
	// Failed is set if the application could not be fetched or rendered. It then has no objects.
	Failed  bool
	Objects []Object
}

// applicationSet indexes the applications of a KfDef.
type applicationSet struct {
	names  []string
	byName map[string]Application
	// depths has the length of each application's longest dependsOn chain.
	depths      map[string]int32
	maxDepth    int32
	allRendered bool
}

func newApplicationSet(applications []Application) applicationSet {
	set := applicationSet{byName: map[string]Application{}, depths: map[string]int32{}, allRendered: true}
	for _, application := range applications {
		set.names, set.byName[application.Name] = append(set.names, application.Name), application
		set.allRendered = set.allRendered && !application.Failed
	}
	for _, name := range set.names {
		set.maxDepth = max(set.maxDepth, set.depthOf(name))
	}
	return set
}

func (a applicationSet) depthOf(name string) int32 {
	if _, known := a.depths[name]; !known {
		// This also ends the recursion on a cycle, which an object that was migrated from a CRD may have.
		a.depths[name] = 0
		for _, dependency := range a.byName[name].DependsOn {
			a.depths[name] = max(a.depths[name], a.depthOf(dependency)+1)
		}
	}
	return a.depths[name]
}

// unhealthyDependencies returns the direct and indirect dependencies of an application that failed to render or have a problem.
func (a applicationSet) unhealthyDependencies(name string, withProblems sets.Set[string]) (unhealthy []string) {
	seen := sets.New[string]()
	for queue := slices.Clone(a.byName[name].DependsOn); len(queue) > 0; queue = queue[1:] {
		switch next := queue[0]; {
		case seen.Has(next):
		case withProblems.Has(next) || a.byName[next].Failed:
			unhealthy = append(unhealthy, next)
		default:
			queue = append(queue, a.byName[next].DependsOn...)
		}
		seen.Insert(queue[0])
	}
	return unhealthy
}

func applicationsWith(problems []Problem) sets.Set[string] {
	names := sets.New[string]()
	for _, problem := range problems {
		names.Insert(problem.Application)
	}
	return names
}

// selectAtDepth returns the objects of the applications at one dependsOn depth that may be applied now, and a problem for each
// application that waits. An unhealthy dependency delays only a new Application.Revision: drift from the applied one is still corrected.
func (s *Sync) selectAtDepth(objects []Object, depth int32, earlier []Problem) (allowed []Object, waiting []Problem) {
	withProblems := sets.New[string]()
	// A dry run shows all changes, as if each application became healthy.
	if !s.isDryRun {
		withProblems = applicationsWith(earlier)
	}
	unhealthy, reported := map[string][]string{}, sets.New[string]()
	for _, name := range s.applications.names {
		if s.applications.depths[name] == depth {
			unhealthy[name] = s.applications.unhealthyDependencies(name, withProblems)
		}
	}
	for _, object := range objects {
		name := object.Application
		switch dependencies, atDepth := unhealthy[name]; {
		case !atDepth:
		case len(dependencies) == 0 || s.inventory[keyOf(object.ObjectReference)].Revision == s.applications.byName[name].Revision:
			allowed = append(allowed, object)
		case !reported.Has(name):
			reported.Insert(name)
			waiting = append(waiting, Problem{Application: name, Severity: Waiting, Reason: ReasonWaitingForDependency,
				Message: fmt.Sprintf("waiting for %s to be healthy", strings.Join(dependencies, ", "))})
		}
	}
	return allowed, waiting
}

// ReasonWaitingForDependency is the reason of an application whose dependencies are not healthy.
const ReasonWaitingForDependency = "WaitingForDependency"
