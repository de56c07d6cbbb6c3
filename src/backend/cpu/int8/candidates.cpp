#include "backend/cpu/int8/candidates.h"

#include <fmt/format.h>

#include "backend/cpu/conv/engine.h"
#include "backend/cpu/int8/engine.h"
#include "backend/cpu/kernels/kernels.h"

namespace cnnbench::cpu {
namespace {

std::string name_of(Int8Method method) {
  constexpr std::array kNames{"int8", "int8 in 16 bits", "int8 Winograd", "int8 depthwise"};
  return fmt::format("{} {}", kKernelName, kNames.at(static_cast<size_t>(method)));
}

Int8Operands operands_of(const QuantizedConvolution& op, const OpSignature& signature, const Operands& io) {
  const auto levels = [&](bool exist, Levels names) {
    return exist ? LevelVectors(names, signature, io) : LevelVectors();
  };
  return {.x = io.get<uint8_t>(op.kX),
          .x_levels = levels(true, op.kLevels),
          .packed_filter = io.get<int32_t>(op.kFilter),
          .filter_scales = io.get<float>(op.kFilterScales),
          .bias = op.bias ? io.get<float>(op.kBias) : nullptr,
          .sum_levels = levels(op.rounds_sum, op.sum_levels()),
          .residual = op.residual == op.kNone ? nullptr : io[op.residual_input()],
          .residual_levels = levels(op.residual == op.kBytes, op.residual_levels()),
          .activation = op.activation,
          .result = io[op.kY],
          .result_levels = levels(op.quantizes, op.result_levels())};
}

Kernel int8_kernel(const OpSignature& signature, Int8Method method) {
  const auto& op = signature.as<QuantizedConvolution>();
  const Int8Plan plan(op.shape, method, panel_width(), thread_count());
  const auto pack = [plan](const Operands& io) -> Task {
    return [=](Stream&) { plan.pack_filter(io.get<int8_t>(Cast::kX), io.get<int32_t>(Cast::kY)); };
  };
  const auto bind = [=](const Operands& io) -> Task {
    return [plan, operands = operands_of(op, signature, io), scratch = static_cast<int32_t*>(io.scratch)](Stream&) {
      convolve(plan, operands, scratch);
    };
  };
  const Layout panels{name_of(method), plan.filter_words() * int64_t{sizeof(int32_t)},
                      std::make_shared<const Kernel>(Kernel{.name = name_of(method), .bind = pack})};
  return {.name = name_of(method),
          .scratch_bytes = plan.threads() * plan.thread_words() * int64_t{sizeof(int32_t)},
          .input_layouts = {{op.kFilter, panels}},
          .bind = bind,
          .uses_winograd = plan.is_winograd()};
}

// The zeros between the groups of a filter must not move its terms into other fours.
bool stays_narrow(const QuantizedConvolution& op) {
  const int64_t group_inputs = op.shape.inputs / op.shape.groups;
  return op.is_narrow && (op.shape.groups == 1 || group_inputs == 4 || group_inputs % 8 == 0);
}

}  // namespace

std::vector<Candidate> int8_candidates(const OpSignature& signature) {
  const auto& op = signature.as<QuantizedConvolution>();
  std::vector methods{is_plain_depthwise(op.shape)              ? Int8Method::kDepthwise
                      : has_byte_products() || stays_narrow(op) ? Int8Method::kBytes
                                                                : Int8Method::kHalves};
  constexpr int64_t kLeastChannels = 8;  // With fewer, the transforms cost more than they save in the GEMMs.
  const Window& window = op.shape.window;
  if (op.shape.groups == 1 && !op.shape.dense && op.shape.inputs >= kLeastChannels && window.rows.stride == 1 &&
      window.rows.size == 3 && window.columns.size == 3)
    methods.push_back(Int8Method::kWinograd);
  std::vector<Candidate> candidates;
  candidates.reserve(methods.size());
  for (const Int8Method method : methods)
    candidates.push_back({name_of(method), [=] { return int8_kernel(signature, method); }});
  return candidates;
}

}  // namespace cnnbench::cpu
