// Package mpijob runs MPIJobs in the host cluster, the Kubernetes cluster that this server extends.
package mpijob

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	hostcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// The cache's indexes of pods.
const (
	podsByJob  = "job"
	podsByNode = "node"
)

// Setup returns the controller.
func Setup(options mpi.Options) controllers.Setup {
	return func(env controllers.Environment) error {
		r := &reconciler{
			options: options, now: time.Now, recorder: env.Recorder("mpi-job-controller"), warnings: cache.NewExpiring(),
			jobs: env.Manager.GetClient(), uncachedJobs: env.Manager.GetAPIReader(), newJobs: &newJobs{since: time.Now()},
			savedLogs: &logRetention{store: env.SavedLogs}, progress: &progressPoller{now: time.Now},
		}
		if err := apiutil.AddToProtobufScheme(v2beta1.AddToScheme); err != nil {
			return err
		}
		build := builder.ControllerManagedBy(env.Manager).Named("mpijob").
			For(&v2beta1.MPIJob{}, builder.OnlyMetadata).
			WithOptions(runtimecontroller.Options{
				// Concurrent writes let the host's etcd batch its disk syncs.
				MaxConcurrentReconciles: 64,
				ReconciliationTimeout:   time.Minute,
				LogConstructor:          controllers.LogConstructor("mpijob"),
				// No watch reports that a quota or a name has become available, so retries stay frequent.
				RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 30*time.Second),
			})
		if err := env.Manager.Add(manager.RunnableFunc(publishWhileLeading)); err != nil {
			return err
		}
		if env.Host == nil {
			return env.Complete(build, r)
		}
		cached, uncached, err := watchHost(env, build)
		if err != nil {
			return fmt.Errorf("watching the children of MPIJobs: %w", err)
		}
		core, err := corev1client.NewForConfig(env.Host)
		if err != nil {
			return err
		}
		r.host, r.uncachedHost, r.containers = cached, uncached, hostContainers{env.Host, core}
		r.progress.containers, r.progress.due = r.containers, workqueue.NewTypedDelayingQueue[client.ObjectKey]()
		build.WatchesRawSource(r.progress)
		if err := env.Manager.Add(manager.RunnableFunc(r.collectLogs)); err != nil {
			return err
		}
		return env.Complete(build, cached.waitForCache(r))
	}
}

// collectLogs periodically garbage collects the pod logs that are saved in etcd.
func (r *reconciler) collectLogs(ctx context.Context) error {
	ctx = klog.NewContext(ctx, klog.Background().WithValues("controller", "mpijob"))
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := r.savedLogs.collectGarbage(ctx, r.uncachedJobs); err != nil {
			klog.FromContext(ctx).Error(err, "Could not delete old saved logs")
		}
	}, logGCInterval)
	return nil
}

func watchHost(env controllers.Environment, build *builder.Builder) (cached *expectations, uncached client.Reader, err error) {
	host, err := cluster.New(env.Host, func(o *cluster.Options) {
		o.Scheme = env.Manager.GetScheme()
		o.Cache = hostcache.Options{DefaultLabelSelector: mpi.ChildLabels.AsSelector(), DefaultTransform: strip}
		o.Cache.ByObject = map[client.Object]hostcache.ByObject{&corev1.Node{}: {Label: labels.Everything()}}
	})
	if err != nil {
		return nil, nil, err
	}
	cached = newExpectations(host.GetClient(), time.Now)
	if err := host.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, podsByJob, func(pod client.Object) []string {
		return []string{pod.GetLabels()[v2beta1.JobNameLabel]}
	}); err != nil {
		return nil, nil, err
	}
	if err := watchNodes(host, build); err != nil {
		return nil, nil, err
	}
	toJob := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		job := jobOf(child)
		if job.Name == "" {
			return nil
		}
		cached.forget(child)
		return []reconcile.Request{{NamespacedName: job}}
	})
	for _, kind := range []client.Object{
		&corev1.Pod{}, &batchv1.Job{}, &corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{},
		&corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{},
	} {
		build.WatchesRawSource(source.Kind(host.GetCache(), kind, toJob))
	}
	return cached, host.GetAPIReader(), env.Manager.Add(host)
}

// watchNodes reconciles the jobs that have a pod on a node when the node is added or deleted, or its readiness changes.
func watchNodes(host cluster.Cluster, build *builder.Builder) error {
	toJobs := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, node *corev1.Node) (jobs []reconcile.Request) {
		var pods corev1.PodList
		if err := host.GetCache().List(ctx, &pods, client.MatchingFields{podsByNode: node.Name}, client.UnsafeDisableDeepCopy); err != nil {
			klog.FromContext(ctx).Error(err, "Could not list the pods of a node", "node", node.Name)
		}
		for i := range pods.Items {
			jobs = append(jobs, reconcile.Request{NamespacedName: jobOf(&pods.Items[i])})
		}
		return jobs
	})
	build.WatchesRawSource(source.Kind(host.GetCache(), &corev1.Node{}, toJobs, predicate.TypedFuncs[*corev1.Node]{
		UpdateFunc: func(e event.TypedUpdateEvent[*corev1.Node]) bool {
			return !equality.Semantic.DeepEqual(e.ObjectOld.Status.Conditions, e.ObjectNew.Status.Conditions)
		},
	}))
	return host.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, podsByNode, func(pod client.Object) []string {
		return []string{pod.(*corev1.Pod).Spec.NodeName}
	})
}

// strip removes the fields that the controller does not read, to save memory. Children are only patched, so no field is lost.
func strip(object any) (any, error) {
	switch child := object.(type) {
	case *corev1.Node:
		ready, notReady := mpi.NotReadyCondition(child)
		*child = corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: child.Name, ResourceVersion: child.ResourceVersion}}
		if notReady {
			child.Status.Conditions = []corev1.NodeCondition{{Type: ready.Type, Status: ready.Status, LastTransitionTime: ready.LastTransitionTime}}
		}
	case *corev1.Pod:
		child.Spec = corev1.PodSpec{NodeName: child.Spec.NodeName, RestartPolicy: child.Spec.RestartPolicy}
	case *batchv1.Job:
		child.Spec.Template = corev1.PodTemplateSpec{}
	}
	return hostcache.TransformStripManagedFields()(object)
}
