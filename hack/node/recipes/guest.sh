# The virtual machine's kernel and root disk. All that changes more often comes on a second disk, at each boot.

build_guest() {
  local root=$work/root
  need mke2fs:e2fsprogs
  bootstrap essential "$root" linux-image-cloud-amd64 containerd runc containernetworking-plugins \
    iptables conntrack iproute2 kmod procps mount socat
  cp "$root"/boot/vmlinuz-* "$out/kernel"
  cp "$root"/boot/initrd.img-* "$out/initrd"
  printf '#!/bin/sh\nmount -o ro /dev/vdb /mnt && exec /mnt/init\n' >"$root/start"
  chmod +x "$root/start"
  printf '127.0.0.1 localhost\n10.0.0.2 node\n' >"$root/etc/hosts"
  : >"$root/etc/resolv.conf"
  mke2fs -q -t ext4 -d "$root" "$out/root.img" 16G >/dev/null
}
