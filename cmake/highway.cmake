# Leaves SSE2, AVX2 and AVX-512 on x86, and NEON on Arm. AVX-512 and NEON come with and without bf16. The other
# targets add build time and nothing that the kernels use. The kernels also need vectors of a fixed length.
set(highway_targets
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2|HWY_NEON|HWY_ALL_SVE)")
