package apply

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	jobComplete = "Complete"
	jobFailed   = "Failed"
)

// ttlFields are those of a Job, of Kubeflow's training jobs, and of an MPIJob.
var ttlFields = [][]string{
	{"spec", "ttlSecondsAfterFinished"}, {"spec", "runPolicy", "ttlSecondsAfterFinished"}, {"spec", "runPolicy", "deleteAfterFinishedSeconds"},
}

// hasTTL reports whether an object is deleted after it finishes.
func hasTTL(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(ttlFields, func(path []string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
		return value != nil
	})
}

// jobResult returns jobComplete, jobFailed, or "" for a job that has not finished.
func jobResult(live *unstructured.Unstructured) string {
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, item := range conditions {
		switch condition, _ := item.(map[string]any); {
		case condition["status"] != "True":
		case condition["type"] == "Complete", condition["type"] == "Succeeded":
			return jobComplete
		case condition["type"] == "Failed":
			return jobFailed
		}
	}
	return ""
}

// hasAlreadyRun reports whether a missing object is a job that was created from the same manifest, and then deleted by its TTL.
func (c *change) hasAlreadyRun() bool {
	return c.hasTTL && c.entry.UID != "" && !c.manifestChanged() && (c.entry.JobResult != jobFailed || !c.RetryFailedJobs)
}

// expiredJob returns the state of a job that its TTL has deleted.
func (c *change) expiredJob() synced {
	// KeepsAdditions marks an object with manually added fields, which a deleted job cannot have.
	c.entry.KeepsAdditions = false
	switch c.entry.JobResult {
	case jobComplete:
		return synced{}
	case jobFailed:
		return synced{health: &Problem{Severity: Unhealthy, Reason: "Unhealthy",
			Message: "it failed, and was deleted after its TTL; to run it again, change it or the annotation " + kfdefv1.RefetchAnnotation}}
	}
	return synced{warning: "it was deleted before its result was seen, and runs again only when its manifest changes"}
}
