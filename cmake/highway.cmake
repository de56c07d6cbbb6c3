# Leaves SSE2, AVX2 and AVX-512 on x86, and NEON on Arm. The last two come with and without bf16. The other targets add
# build time and nothing that the kernels use. Also, the kernels must know the length of a vector as they are compiled.
set(highway_targets
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_NEON|HWY_ALL_SVE)")
