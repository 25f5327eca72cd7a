package v2beta1

// The labels of a job's pods.
const (
	// OperatorNameLabel has the value "mpi-operator".
	OperatorNameLabel = "training.kubeflow.org/operator-name"
	// JobNameLabel holds the name of the job.
	JobNameLabel = "training.kubeflow.org/job-name"
	// JobRoleLabel has the value "launcher" or "worker".
	JobRoleLabel = "training.kubeflow.org/job-role"
	// ReplicaIndexLabel holds the pod's line in the hostfile, counted from 0.
	ReplicaIndexLabel = "training.kubeflow.org/replica-index"
)

// What the controller adds to pods. A template may mount these volumes, but not declare them.
const (
	// SSHVolume holds the job's SSH keys, if launchMode is SSH.
	SSHVolume = "ssh-auth"
	// ConfigVolume holds the hostfile and scripts: in the launcher, and in workers too if launchMode is Exec.
	ConfigVolume = "mpi-job-config"
	// ConfigMountPath is where ConfigVolume is mounted.
	ConfigMountPath = "/etc/mpi"
	// ExecClientVolume holds the program through which mpirun calls pods/exec, if launchMode is Exec.
	ExecClientVolume = "mpi-job-kubectl"
	// ExecClientMountPath is where ExecClientVolume is mounted.
	ExecClientMountPath = "/opt/kube"
	// ExecClientContainer is the init container that fills ExecClientVolume.
	ExecClientContainer = "kubectl-delivery"
	// GateContainer is the init container that delays the launcher's command until the workers are ready.
	GateContainer = "mpi-job-gate"
	// GateVolume is the volume through which GateContainer is told to finish.
	GateVolume = "mpi-job-gate"
	// EnvVolume holds the file "env", a shell script that exports the pod's rank, the job's size and the attempt number.
	EnvVolume = "mpi-job-env"
	// EnvMountPath is where EnvVolume is mounted.
	EnvMountPath = "/etc/mpi-job"
)
