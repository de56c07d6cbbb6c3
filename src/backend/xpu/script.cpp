#include "backend/xpu/script.h"

#include <algorithm>
#include <cstring>

#include "graph/memory_plan.h"

namespace cnnbench::xpu {
namespace {

using onednn::engine;
using onednn::planned_scratch;

View view_of(View::Place place, int index, const TensorType& type) {
  const int64_t columns = type.shape.empty() ? 1 : type.channels();
  return {place, index, 0, type.dtype, type.elements() / columns, columns};
}

// Returns whether to go on.
std::function<bool(Stream&)> host_step(Script::HostWork work, const std::vector<View>& views,
                                       std::vector<void*> addresses) {
  auto copies = std::make_shared<std::vector<std::vector<std::byte>>>();
  std::vector<void*> on_host;
  on_host.reserve(views.size());
  for (const View& view : views) on_host.push_back(copies->emplace_back(view.size() * size_of(view.dtype)).data());
  return [=, work = std::move(work), addresses = std::move(addresses), &device = onednn::device()](Stream&) {
    for (size_t i = 0; i < addresses.size(); ++i) {
      const size_t bytes = (*copies)[i].size();
      device.map(addresses[i], bytes, [&](const std::byte* mapped) { std::memcpy(on_host[i], mapped, bytes); });
    }
    const bool goes_on = work(on_host);
    for (size_t i = 0; i < addresses.size(); ++i)
      device.map(addresses[i], (*copies)[i].size(),
                 [&](std::byte* mapped) { std::ranges::copy((*copies)[i], mapped); });
    return goes_on;
  };
}

}  // namespace

View View::part(int64_t first, int64_t new_rows, int64_t new_columns) const {
  return {place, index, offset + first * size_of(dtype), dtype, new_rows, new_columns};
}

View View::some_columns(int64_t first, int64_t count) const {
  return {place, index, offset + first * size_of(dtype), dtype, rows, count, stride};
}

View Script::input(int index) const { return view_of(View::Place::kInput, index, region_.inputs.at(index)); }

View Script::output(int index) const { return view_of(View::Place::kOutput, index, region_.outputs.at(index)); }

View Script::scratch(int64_t rows, int64_t columns, DType dtype) {
  const View view{View::Place::kScratch, 0, used_bytes_, dtype, rows, columns};
  used_bytes_ += round_up(view.size() * size_of(dtype), kAlignment);
  most_bytes_ = std::max(most_bytes_, used_bytes_);
  return view;
}

View Script::constant(std::vector<float> values, int64_t rows) {
  const int64_t columns = std::ssize(constants_.emplace_back(std::move(values))) / rows;
  return {View::Place::kConstant, static_cast<int>(constants_.size() - 1), 0, DType::kF32, rows, columns};
}

void Script::scope(absl::FunctionRef<void()> write) {
  const int64_t before = used_bytes_;
  write();
  used_bytes_ = before;
}

void Script::run(const dnnl::primitive_desc_base& primitive, const std::vector<std::pair<int, View>>& arguments) {
  Step& step = steps_.emplace_back();
  onednn::Primitive described{primitive};
  for (const auto& [id, view] : arguments) {
    described.inputs.push_back({static_cast<int>(step.views.size()), id});
    step.views.push_back(view);
  }
  step.primitive = onednn::kernel_of(described);
  scope([&] { step.views.push_back(scratch(1, step.primitive.scratch_bytes, DType::kU8)); });
}

View Script::copy(const View& from, Target to) {
  const View result = target_for(to, from.rows, from.columns);
  run(dnnl::reorder::primitive_desc(engine(), from.desc(), engine(), result.desc(), planned_scratch()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, result}});
  return result;
}

View Script::binary(Algorithm algorithm, const View& a, const View& b, Target to) {
  const View result = target_for(to, a.rows, a.columns);
  run(dnnl::binary::primitive_desc(engine(), algorithm, a.desc(), b.desc(), result.desc(), planned_scratch()),
      {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, result}});
  return result;
}

View Script::unary(Algorithm algorithm, const View& x, Target to, float alpha, float beta) {
  const View result = target_for(to, x.rows, x.columns);
  run(dnnl::eltwise_forward::primitive_desc(engine(), dnnl::prop_kind::forward_inference, algorithm, x.desc(),
                                            result.desc(), alpha, beta, planned_scratch()),
      {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, result}});
  return result;
}

View Script::sum(const View& x, int64_t rows, int64_t columns, Target to) {
  if (rows * columns == x.size()) return copy(x, to);  // oneDNN refuses to reduce nothing.
  const View result = target_for(to, rows, columns);
  run(dnnl::reduction::primitive_desc(engine(), Algorithm::reduction_sum, x.desc(), result.desc(), 0, 0,
                                      planned_scratch()),
      {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, result}});
  return result;
}

View Script::sum_all(const View& x, Target to) {
  constexpr int64_t kRun = 512;
  if (x.size() <= kRun) return sum(x.part(0, 1, x.size()), 1, 1, to);
  const int64_t runs = x.size() / kRun, rest = x.size() % kRun;
  const View sums = scratch(1, divide_up(x.size(), kRun));
  sum(x.part(0, runs, kRun), runs, 1, sums.part(0, runs, 1));
  if (rest > 0) sum(x.part(runs * kRun, 1, rest), 1, 1, sums.part(runs, 1, 1));
  return sum_all(sums, to);
}

void Script::on_host(std::vector<View> views, HostWork work) {
  steps_.push_back({.views = std::move(views), .work = std::move(work)});
}

Kernel Script::kernel() const {
  const auto bind = [steps = steps_, constants = constants_](const Operands& operands) -> Task {
    const onednn::Device& device = onednn::device();
    std::vector<dnnl::memory> memories;
    for (const std::vector<float>& values : constants) {
      const int64_t bytes = values.size() * sizeof(float);
      device.map(memories.emplace_back(device.allocate(bytes)).get_data_handle(), bytes,
                 [&](std::byte* mapped) { std::memcpy(mapped, values.data(), bytes); });
    }
    const auto address_of = [&](const View& view) -> void* {
      void* start = view.place == View::Place::kInput     ? operands.inputs[view.index]
                    : view.place == View::Place::kOutput  ? operands.outputs[view.index]
                    : view.place == View::Place::kScratch ? operands.scratch
                                                          : memories[view.index].get_data_handle();
      return static_cast<std::byte*>(start) + view.offset;
    };
    std::vector<std::function<bool(Stream&)>> bound;
    for (const auto& [views, primitive, work] : steps) {
      std::vector<void*> addresses(views.size());
      std::ranges::transform(views, addresses.begin(), address_of);
      if (work) {
        bound.push_back(host_step(work, views, addresses));
      } else {
        bound.emplace_back([task = primitive.bind({addresses, {}, addresses.back()})](Stream& stream) {
          task(stream);
          return true;
        });
      }
    }
    return [bound = std::move(bound), memories](Stream& stream) {
      for (const auto& step : bound) {
        if (!step(stream)) return;
      }
    };
  };
  return {.name = "oneDNN primitives", .scratch_bytes = most_bytes_, .bind = bind};
}

}  // namespace cnnbench::xpu
