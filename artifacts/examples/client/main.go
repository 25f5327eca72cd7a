// Command client creates an MPIJob, watches it until the controller has said where it stands, and deletes it.
// It finds the server as kubectl does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := connect()
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	job := &v2beta1.MPIJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "from-go-"},
		Spec: v2beta1.MPIJobSpec{MPIReplicaSpecs: v2beta1.ReplicaSpecs{
			Launcher: role(1, "mpirun", "--allow-run-as-root", "allreduce"),
			Worker:   role(2),
		}},
	}
	if err := c.Create(ctx, job); err != nil {
		return err
	}
	fmt.Println("created", job.Name, "with launch mode", job.Spec.LaunchMode)
	if err := follow(ctx, c, job); err != nil {
		return err
	}
	return c.Delete(ctx, job)
}

func connect() (client.WithWatch, error) {
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v2beta1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

func role(replicas int32, command ...string) *v2beta1.ReplicaSpec {
	return &v2beta1.ReplicaSpec{Replicas: &replicas, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "mpi", Image: "test.local/mpi:1", Command: command}},
	}}}
}

// follow prints the Ready condition, once that describes the job's spec.
func follow(ctx context.Context, c client.WithWatch, job *v2beta1.MPIJob) error {
	changes, err := c.Watch(ctx, &v2beta1.MPIJobList{}, client.InNamespace(job.Namespace), client.MatchingFields{"metadata.name": job.Name})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if seen, ok := change.Object.(*v2beta1.MPIJob); ok && seen.Status.ObservedGeneration == seen.Generation {
			ready := condition.Find(seen.Status.Conditions, condition.Ready)
			fmt.Printf("Ready is %s: %s\n", ready.Status, ready.Message)
			return nil
		}
	}
	return errors.New("no controller has looked at the job")
}
