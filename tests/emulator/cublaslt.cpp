#include "backend/cuda/cublaslt.h"

#include "emulator/emulator.h"

// A cuBLASLt for the emulated GPU, written from NVIDIA's header. It takes only what the tensor cores can run: rows that
// are aligned to 16 bytes, and sums in fp32. It has no cublasLtGetVersion, so the real cuDNN does not count on it.
#if __has_include(<cublasLt.h>)

#include <cstring>
#include <utility>

#include <cublasLt.h>
#include <dnnl.hpp>

namespace cnnbench::emulator {
namespace {

constexpr uint64_t kLtAlgorithm = 0xA160;
constexpr size_t kLtWorkspaceBytes = 4096;

// Every handle and descriptor is one of these. An attribute must be listed, and have the size that the header gives.
struct LtRecord {
  struct Attribute {
    size_t bytes;
    int64_t value;
  };

  int64_t operator[](int attribute) const { return attributes.at(attribute).value; }

  std::map<int, Attribute> attributes;
  bool is_loaded = false;
};

LtRecord& lt_record(void* object) { return *static_cast<LtRecord*>(object); }

template <class Object>
cublasStatus_t lt_create(Object* object, std::map<int, LtRecord::Attribute> attributes) {
  *object = reinterpret_cast<Object>(new LtRecord{std::move(attributes)});
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object>
cublasStatus_t lt_destroy(Object object) {
  delete &lt_record(object);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object, class Name>
cublasStatus_t lt_set(Object object, Name name, const void* value, size_t bytes) {
  auto& attributes = lt_record(object).attributes;
  if (!attributes.contains(name) || attributes.at(name).bytes != bytes) return CUBLAS_STATUS_INVALID_VALUE;
  attributes.at(name).value = 0;
  std::memcpy(&attributes.at(name).value, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_create_handle(cublasLtHandle_t* handle) { return lt_create(handle, {}); }

cublasStatus_t lt_create_layout(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows, uint64_t columns,
                                int64_t step) {
  return lt_create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                            {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, static_cast<int64_t>(rows)}},
                            {CUBLASLT_MATRIX_LAYOUT_COLS, {8, static_cast<int64_t>(columns)}},
                            {CUBLASLT_MATRIX_LAYOUT_LD, {8, step}},
                            {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                            {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8, 0}}});
}

cublasStatus_t lt_create_product(cublasLtMatmulDesc_t* product, cublasComputeType_t compute, cudaDataType_t scale) {
  if (scale != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  return lt_create(product, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {4, compute}},
                             {CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                             {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}}});
}

cublasStatus_t lt_create_preference(cublasLtMatmulPreference_t* preference) {
  return lt_create(preference, {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8, 0}},
                                {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, CUBLASLT_REDUCTION_SCHEME_MASK}},
                                {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, {4, 256}},
                                {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, {4, 256}},
                                {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, {4, 256}},
                                {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, {4, 256}}});
}

// A batch of column-major matrices.
struct LtMatrices {
  LtMatrices(const LtRecord& layout, int64_t operation)
      : is_transposed(operation == CUBLAS_OP_T),
        type(layout[CUBLASLT_MATRIX_LAYOUT_TYPE]),
        rows(layout[CUBLASLT_MATRIX_LAYOUT_ROWS]),
        columns(layout[CUBLASLT_MATRIX_LAYOUT_COLS]),
        step(layout[CUBLASLT_MATRIX_LAYOUT_LD]),
        count(layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]),
        stride(layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]) {}

  DType dtype() const { return type == CUDA_R_16F ? DType::kF16 : type == CUDA_R_16BF ? DType::kBF16 : DType::kF32; }
  int64_t used_rows() const { return is_transposed ? columns : rows; }
  int64_t used_columns() const { return is_transposed ? rows : columns; }
  int64_t offset(int64_t matrix, int64_t column) const { return (matrix * stride + column * step) * size_of(dtype()); }
  bool is_valid() const {
    return (type == CUDA_R_32F || dtype() != DType::kF32) && step >= rows && (count == 1 || stride >= step * columns);
  }
  bool lies_at(const void* data, uint64_t alignment) const {
    return (reinterpret_cast<uintptr_t>(data) | offset(1, 0) | offset(0, 1)) % alignment == 0 &&
           is_device_memory(data, offset(count - 1, columns - 1) + rows * size_of(dtype()));
  }

  std::vector<float> load(const void* data, int64_t matrix, bool tf32) const {
    std::vector<float> values(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      load_elements(dtype(), static_cast<const std::byte*>(data) + offset(matrix, column),
                    std::span(values).subspan(column * rows, rows));
    }
    for (float& value : values) value = tf32 ? rounded_to_tf32(value) : value;
    return values;
  }

  bool is_transposed;
  int64_t type, rows, columns, step, count, stride;
};

struct LtProduct {
  LtProduct(void* product, void* a_layout, void* b_layout, void* d_layout)
      : compute(lt_record(product)[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE]),
        a(lt_record(a_layout), lt_record(product)[CUBLASLT_MATMUL_DESC_TRANSA]),
        b(lt_record(b_layout), lt_record(product)[CUBLASLT_MATMUL_DESC_TRANSB]),
        d(lt_record(d_layout), CUBLAS_OP_N) {}

  bool is_tf32() const { return compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F; }
  bool is_valid() const {
    return a.is_valid() && b.is_valid() && d.is_valid() && (compute == CUBLAS_COMPUTE_32F || is_tf32()) &&
           a.type == b.type && (d.type == a.type || d.type == CUDA_R_32F) && a.count == d.count && b.count == d.count &&
           a.used_rows() == d.rows && a.used_columns() == b.used_rows() && b.used_columns() == d.columns;
  }

  // oneDNN's matrices are row-major, so it computes d' = b' * a'.
  void run(float factor, const void* a_data, const void* b_data, void* d_data) const {
    std::vector<float> result(d.rows * d.columns);
    for (int64_t matrix = 0; matrix < d.count; ++matrix) {
      dnnl::sgemm(b.is_transposed ? 'T' : 'N', a.is_transposed ? 'T' : 'N', d.columns, d.rows, a.used_columns(), factor,
                  b.load(b_data, matrix, is_tf32()).data(), b.rows, a.load(a_data, matrix, is_tf32()).data(), a.rows, 0,
                  result.data(), d.rows);
      for (int64_t column = 0; column < d.columns; ++column) {
        store_elements(d.dtype(), std::span(result).subspan(column * d.rows, d.rows),
                       static_cast<std::byte*>(d_data) + d.offset(matrix, column));
      }
    }
  }

  int64_t compute;
  LtMatrices a, b, d;
};

// The algorithm counts on all the alignment that the preference promises.
cublasStatus_t lt_choose(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a,
                         cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                         cublasLtMatmulPreference_t preference, int room, cublasLtMatmulHeuristicResult_t* results,
                         int* count) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (room < 1 || c != d || !LtProduct(product, a, b, d).is_valid()) return CUBLAS_STATUS_INVALID_VALUE;
  const LtRecord& wishes = lt_record(preference);
  uint64_t alignment = 16;
  for (const int operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    alignment = std::max<uint64_t>(alignment, wishes[operand]);
  results[0] = {.algo = {{kLtAlgorithm, alignment}}, .workspaceSize = kLtWorkspaceBytes};
  *count = std::cmp_greater_equal(wishes[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES], kLtWorkspaceBytes) ? 1 : 0;
  return CUBLAS_STATUS_SUCCESS;
}

// The factors are read at once, and the matrices when the stream gets to them.
cublasStatus_t lt_multiply(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void* alpha, const void* a,
                           cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                           const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                           cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                           size_t workspace_bytes, cudaStream_t stream) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const LtProduct product(description, a_layout, b_layout, d_layout);
  if (!product.is_valid() || stream == nullptr || algorithm->data[0] != kLtAlgorithm ||
      workspace_bytes < kLtWorkspaceBytes || !is_device_memory(workspace, workspace_bytes) ||
      reinterpret_cast<uintptr_t>(workspace) % 256 != 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const uint64_t alignment = algorithm->data[1];
  if (*static_cast<const float*>(beta) != 0 || c != d || c_layout != d_layout || !product.a.lies_at(a, alignment) ||
      !product.b.lies_at(b, alignment) || !product.d.lies_at(d, alignment))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (!std::exchange(lt_record(description).is_loaded, true) && is_all_reduce_under_way())
    return CUBLAS_STATUS_EXECUTION_FAILED;
  enqueue(stream, [=, factor = *static_cast<const float*>(alpha)](bool) {
    std::memset(workspace, 0xFF, workspace_bytes);
    product.run(factor, a, b, d);
  });
  return CUBLAS_STATUS_SUCCESS;
}

const char* lt_describe(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "not supported" : "invalid call";
}

}  // namespace
}  // namespace cnnbench::emulator

// The cast compiles only if the function has the type that the header declares.
#define LT_FUNCTION(name, function) {#name, reinterpret_cast<void*>(static_cast<decltype(&(name))>(function))}

void* cnnbench::cuda::find_in_cublaslt(const char* name) {
  using namespace emulator;
  static const std::map<std::string_view, void*> kFunctions{
      LT_FUNCTION(cublasLtCreate, lt_create_handle),
      LT_FUNCTION(cublasLtDestroy, lt_destroy),
      LT_FUNCTION(cublasLtGetStatusString, lt_describe),
      LT_FUNCTION(cublasLtMatrixLayoutCreate, lt_create_layout),
      LT_FUNCTION(cublasLtMatrixLayoutSetAttribute, lt_set),
      LT_FUNCTION(cublasLtMatrixLayoutDestroy, lt_destroy),
      LT_FUNCTION(cublasLtMatmulDescCreate, lt_create_product),
      LT_FUNCTION(cublasLtMatmulDescSetAttribute, lt_set),
      LT_FUNCTION(cublasLtMatmulDescDestroy, lt_destroy),
      LT_FUNCTION(cublasLtMatmulPreferenceCreate, lt_create_preference),
      LT_FUNCTION(cublasLtMatmulPreferenceSetAttribute, lt_set),
      LT_FUNCTION(cublasLtMatmulPreferenceDestroy, lt_destroy),
      LT_FUNCTION(cublasLtMatmulAlgoGetHeuristic, lt_choose),
      LT_FUNCTION(cublasLtMatmul, lt_multiply)};
  return kFunctions.contains(name) && setting("EMULATED_FAULT", "") != "no_cublaslt" ? kFunctions.at(name) : nullptr;
}

#else

void* cnnbench::cuda::find_in_cublaslt(const char* /*name*/) { return nullptr; }

#endif
