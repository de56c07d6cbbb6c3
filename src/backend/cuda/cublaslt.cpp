#include "backend/cuda/cublaslt.h"

#include <library_types.h>

#include "base/error.h"

namespace cnnbench::cuda {
namespace {

// The few parts of cuBLASLt's binary interface that we use. The emulated GPU implements them from NVIDIA's header.
constexpr int kAllocationFailed = 3;
constexpr int kComputeInFp32 = 68, kComputeInTf32 = 77;
constexpr int kTransposeA = 3, kTransposeB = 4;
constexpr int kBatchCount = 5, kBatchStride = 6;
constexpr int kMostWorkspace = 1, kReductionSchemes = 3, kAlignmentOfEachOperand[] = {5, 6, 7, 8};
constexpr uint32_t kReduceInComputeType = 2;

struct Heuristic {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

template <class Signature>
Signature* cublaslt_function(const std::string& name) {
  void* address = find_in_cublaslt(name.c_str());
  if (address == nullptr) throw UserError("this cuBLASLt has no {}.", name);
  return reinterpret_cast<Signature*>(address);
}

void check_cublaslt(int status, std::string_view what) {
  if (status == 0) return;
  if (status == kAllocationFailed) throw OutOfMemory(fmt::format("too little memory is left for {}", what));
  throw UserError("cuBLASLt failed in {}: {}.", what,
                  cublaslt_function<const char*(int)>("cublasLtGetStatusString")(status));
}

// The arguments must have exactly the types of the function's parameters.
template <class... Arguments>
void call_cublaslt(const std::string& name, Arguments... arguments) {
  check_cublaslt(cublaslt_function<int(Arguments...)>(name)(arguments...), name);
}

// A handle or a descriptor. The names of all its functions start with `kind`.
struct LtObject {
  template <class... Arguments>
  explicit LtObject(std::string name, Arguments... arguments) : kind(std::move(name)) {
    const auto destroy = cublaslt_function<int(void*)>(kind + "Destroy");
    void* created = nullptr;
    call_cublaslt(kind + "Create", &created, arguments...);
    owned = {created, destroy};
  }

  template <class T>
  void set(int attribute, T value) const {
    call_cublaslt(kind + "SetAttribute", get(), attribute, static_cast<const void*>(&value), sizeof(value));
  }
  void* get() const { return owned.get(); }

  std::string kind;
  Owned<void*> owned;
};

// cuBLASLt's matrices are column-major, so it sees each of ours transposed.
LtObject layout_of(const Matrices& m) {
  const cudaDataType type = m.dtype == DType::kF16 ? CUDA_R_16F : m.dtype == DType::kBF16 ? CUDA_R_16BF : CUDA_R_32F;
  LtObject layout("cublasLtMatrixLayout", type, static_cast<uint64_t>(m.columns), static_cast<uint64_t>(m.rows),
                  m.columns);
  layout.set<int32_t>(kBatchCount, m.count);
  layout.set<int64_t>(kBatchStride, m.rows * m.columns);
  return layout;
}

LtObject make_preference() {
  LtObject preference("cublasLtMatmulPreference");
  preference.set<uint64_t>(kMostWorkspace, Multiplier::kWorkspaceBytes);
  // The other ways to split a sum round its parts to the type of the result.
  preference.set<uint32_t>(kReductionSchemes, kReduceInComputeType);
  for (const int operand : kAlignmentOfEachOperand) preference.set<uint32_t>(operand, 16);
  return preference;
}

}  // namespace

std::optional<std::string> cublaslt_version() {
  void* get_version = find_in_cublaslt("cublasLtGetVersion");
  if (get_version == nullptr) return std::nullopt;
  const size_t version = reinterpret_cast<size_t (*)()>(get_version)();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

Owned<void*> open_cublaslt() {
  return find_in_cublaslt("cublasLtCreate") == nullptr ? nullptr : LtObject("cublasLt").owned;
}

// In column-major terms the product is y' = b' * a', so b comes first.
Task Multiplier::bind(const Matrices& a, const Matrices& b, const Matrices& y, float factor) const {
  const LtObject product("cublasLtMatmulDesc", tf32 && a.dtype == DType::kF32 ? kComputeInTf32 : kComputeInFp32,
                         CUDA_R_32F);
  product.set<int32_t>(kTransposeA, b.is_transposed);
  product.set<int32_t>(kTransposeB, a.is_transposed);
  const LtObject first = layout_of(b), second = layout_of(a), result = layout_of(y);

  Heuristic best{};
  int found = 0;
  call_cublaslt("cublasLtMatmulAlgoGetHeuristic", handle.get(), product.get(), first.get(), second.get(), result.get(),
                result.get(), make_preference().get(), 1, &best, &found);
  if (found == 0) throw UserError("cuBLASLt has no kernel for {} matrices of {}x{}.", y.count, y.rows, y.columns);

  const auto multiply =
      cublaslt_function<int(void*, void*, const void*, const void*, void*, const void*, void*, const void*, const void*,
                            void*, void*, void*, const void*, void*, size_t, cudaStream_t)>("cublasLtMatmul");
  return [=, *this](Stream& stream) {
    const float zero = 0;
    check_cublaslt(multiply(handle.get(), product.get(), &factor, b.data, first.get(), a.data, second.get(), &zero,
                            y.data, result.get(), y.data, result.get(), best.algorithm, workspace, kWorkspaceBytes,
                            CudaStream::of(stream).handle()),
                   "cublasLtMatmul");
  };
}

}  // namespace cnnbench::cuda
