# A compiler for 64-bit Arm, and an emulator. The libraries' headers come from the main environment.
name: cnnbench-arm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-aarch64=14
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64=10
