package validation

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (p podChecker) volume(at *field.Path, volume *corev1.Volume) {
	p.requiredFormat(at.Child("name"), volume.Name, validation.IsDNS1123Label)
	p.Unique(at.Child("name"), volume.Name, p.volumeNames)
	// p.added holds the names and mount paths that the controller adds to the pod.
	p.notReserved(at.Child("name"), volume.Name, p.added.volumes)
	// A volume with no source is an emptyDir.
	if len(setMembers(volume.VolumeSource)) > 0 {
		p.exactlyOne(at, volume.VolumeSource, "a source")
	}
	if source := volume.EmptyDir; source != nil {
		p.quantity(at.Child("emptyDir", "sizeLimit"), source.SizeLimit)
		if !strings.HasPrefix(string(source.Medium), string(corev1.StorageMediumHugePagesPrefix)) {
			enum(p.checker, at.Child("emptyDir", "medium"), source.Medium, corev1.StorageMediumMemory, corev1.StorageMediumHugePages)
		}
	}
	if source := volume.HostPath; source != nil {
		p.absolutePath(at.Child("hostPath", "path"), source.Path)
		enum(p.checker, at.Child("hostPath", "type"), ptr.Deref(source.Type, ""), corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate,
			corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket, corev1.HostPathCharDev, corev1.HostPathBlockDev)
	}
	if source := volume.Secret; source != nil {
		p.objectName(at.Child("secret", "secretName"), source.SecretName)
		p.files(at.Child("secret"), source.DefaultMode, source.Items)
	}
	if source := volume.ConfigMap; source != nil {
		p.objectName(at.Child("configMap", "name"), source.Name)
		p.files(at.Child("configMap"), source.DefaultMode, source.Items)
	}
	if source := volume.PersistentVolumeClaim; source != nil {
		p.objectName(at.Child("persistentVolumeClaim", "claimName"), source.ClaimName)
	}
	if source := volume.NFS; source != nil {
		p.required(at.Child("nfs", "server"), source.Server)
		p.absolutePath(at.Child("nfs", "path"), source.Path)
	}
	if source := volume.CSI; source != nil {
		p.required(at.Child("csi", "driver"), source.Driver)
	}
	if source := volume.Ephemeral; source != nil && source.VolumeClaimTemplate == nil {
		p.Reject(field.Required(at.Child("ephemeral", "volumeClaimTemplate"), ""))
	}
}

func (f *checker) absolutePath(at *field.Path, value string) {
	if !path.IsAbs(value) || slices.Contains(strings.Split(value, "/"), "..") {
		f.invalid(at, value, "must be an absolute path without '..'")
	}
}

func (f *checker) files(at *field.Path, defaultMode *int32, items []corev1.KeyToPath) {
	between(f, at.Child("defaultMode"), defaultMode, 0, 0o777)
	for i, item := range items {
		at := at.Child("items").Index(i)
		f.required(at.Child("key"), item.Key)
		f.required(at.Child("path"), item.Path)
		f.relativePath(at.Child("path"), item.Path)
		between(f, at.Child("mode"), item.Mode, 0, 0o777)
	}
}

func (p podChecker) mounts(at *field.Path, c *corev1.Container) {
	paths := sets.New[string]()
	for i, mount := range c.VolumeMounts {
		at := at.Child("volumeMounts").Index(i)
		p.volumeReference(at.Child("name"), mount.Name)
		p.required(at.Child("mountPath"), mount.MountPath)
		p.Unique(at.Child("mountPath"), mount.MountPath, paths)
		if len(p.pod.Containers) > 0 && c == &p.pod.Containers[p.added.mainIndex] && mount.MountPath != "" {
			p.notReserved(at.Child("mountPath"), path.Clean(mount.MountPath), p.added.mountPaths)
		}
		p.relativePath(at.Child("subPath"), mount.SubPath)
		p.relativePath(at.Child("subPathExpr"), mount.SubPathExpr)
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			p.Reject(field.Forbidden(at.Child("subPathExpr"), "cannot be combined with subPath"))
		}
		optionalEnum(p.checker, at.Child("mountPropagation"), mount.MountPropagation,
			corev1.MountPropagationNone, corev1.MountPropagationHostToContainer, corev1.MountPropagationBidirectional)
		privileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
		if ptr.Deref(mount.MountPropagation, "") == corev1.MountPropagationBidirectional && !privileged {
			p.Reject(field.Forbidden(at.Child("mountPropagation"), "Bidirectional needs a privileged container"))
		}
	}
	for i, device := range c.VolumeDevices {
		at := at.Child("volumeDevices").Index(i)
		p.volumeReference(at.Child("name"), device.Name)
		p.required(at.Child("devicePath"), device.DevicePath)
		p.Unique(at.Child("devicePath"), device.DevicePath, paths)
	}
}

func (p podChecker) volumeReference(at *field.Path, name string) {
	if !p.volumeNames.Has(name) && !slices.Contains(p.added.volumes, name) {
		p.invalid(at, name, "must name one of the pod's volumes, which are %q", sets.List(p.volumeNames))
	}
}
