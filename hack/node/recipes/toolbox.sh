# A Debian tree that the test images are compiled in and copied from. Its packages are only unpacked, which is quick.

build_toolbox() {
  bootstrap extract "$work/root" busybox-static openssh-client openssh-server gcc libc6-dev \
    openmpi-bin libopenmpi-dev mpich libmpich-dev
  mv "$work/root" "$out/root"
}
