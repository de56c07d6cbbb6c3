#include "train/exchange.h"

#include <algorithm>

#include "graph/memory_plan.h"
#include "train/step_graph.h"

namespace cnnbench {
namespace {

constexpr const char* kExchangeLayer = "gradients";

// Part of a stored arena.
struct ArenaSlice {
  ArenaSlice(const StoreMap::Entry& arena, Bucket bucket)
      : type{arena.type.dtype, {1, bucket.count}},
        address{Address::Space::kStore, arena.offset + bucket.first * size_of(type.dtype), type.bytes()} {}

  TensorType type;
  Address address;
};

bool touches(const Launch& launch, const Address& address) {
  const auto overlaps = [&](const Address& operand) { return overlap(operand, address); };
  return std::ranges::any_of(launch.inputs, overlaps) || std::ranges::any_of(launch.outputs, overlaps);
}

// The first launch that reads all gradients.
std::vector<Launch>::const_iterator find_update(const std::vector<Launch>& launches, const StoreMap::Entry& gradients) {
  const Address arena = ArenaSlice(gradients, {0, gradients.type.elements()}).address;
  return std::ranges::find_if(launches, [&](const Launch& launch) {
    return launch.layer != kExchangeLayer && std::ranges::count(launch.inputs, arena) > 0;
  });
}

// Gradients travel without the scale of the backward pass, so that none overflows only on its way. The launch's
// scratch space lies at `scratch_offset` in the workspace.
Launch cast_launch(const Backend& backend, const StoreMap& store, const ArenaSlice& from, const ArenaSlice& to,
                   int64_t scratch_offset) {
  const auto& [scale, scale_offset] = store.at(store.contains(kBackwardScale) ? kBackwardScale : kLossScale);
  const Region region{Cast{to.type.dtype, to.type.dtype == DType::kF16}, {from.type, scale}, {to.type}};
  const std::optional<Kernel> kernel = backend.candidates(region).front().make();
  if (!kernel) throw NoKernel(key_of(region));
  return {.layer = kExchangeLayer,
          .op_type = "Cast",
          .kernel = *kernel,
          .inputs = {from.address, {Address::Space::kStore, scale_offset, scale.bytes()}},
          .outputs = {to.address},
          .scratch = {Address::Space::kWorkspace, scratch_offset, kernel->scratch_bytes}};
}

Launch reduce_launch(Collective& collective, const ArenaSlice& slice) {
  const auto bind = [&collective, type = slice.type](const Operands& io) {
    return collective.all_reduce(io.outputs[0], type);
  };
  return {.layer = kExchangeLayer,
          .op_type = kAllReduce,
          .kernel = {.name = collective.name(), .bind = bind},
          .outputs = {slice.address},
          .lane = collective.is_queued() ? Lane::kTransfer : Lane::kMain};
}

// Calls `work` once whatever writes `after` has ended.
Launch timer_launch(const Work& work, std::vector<Address> after) {
  const auto bind = [&work](const Operands&) -> Task { return [&work](Stream& stream) { stream.call(work); }; };
  return {.layer = kExchangeLayer,
          .op_type = "NoOp",
          .kernel = {.name = "timer", .bind = bind},
          .inputs = std::move(after)};
}

}  // namespace

std::vector<Bucket> cut_into_buckets(int64_t elements) {
  constexpr int64_t kSmallest = 1 << 18, kLargest = 1 << 22;
  std::vector<Bucket> buckets;
  for (int64_t end = elements, size = kSmallest; end > 0; end -= size, size = std::min(2 * size, kLargest))
    buckets.insert(buckets.begin(), {std::max<int64_t>(end - size, 0), std::min(size, end)});
  return buckets;
}

double transfer_seconds(const Program& step, std::span<const double> launch_seconds) {
  double seconds = 0;
  for (size_t i = 0; i < step.launches.size(); ++i)
    seconds += step.launches[i].op_type == kAllReduce ? launch_seconds[i] : 0;
  return seconds;
}

std::vector<BucketRecord> bucket_records(const Program& step, const StoreMap& store,
                                         std::span<const double> launch_seconds) {
  const StoreMap::Entry& gradients = store.at(kGradients);
  const StoreMap::Entry& carrier = store.contains(kCompactGradients) ? store.at(kCompactGradients) : gradients;
  const size_t update = find_update(step.launches, gradients) - step.launches.begin();
  std::vector<BucketRecord> records;
  for (const Bucket bucket : cut_into_buckets(gradients.type.elements())) {
    const Address own = ArenaSlice(gradients, bucket).address;
    double seconds = 0, ready = 0;
    for (size_t i = 0; i < step.launches.size(); ++i) {
      if (step.launches[i].layer == kExchangeLayer) continue;
      seconds += launch_seconds[i];
      if (i < update && touches(step.launches[i], own)) ready = seconds;
    }
    records.push_back({ArenaSlice(carrier, bucket).type.bytes(), ready / seconds});
  }
  return records;
}

void Exchange::add_to(Program& step, const StoreMap& store, const Backend& backend) {
  const StoreMap::Entry& gradients = store.at(kGradients);
  const StoreMap::Entry& carrier = store.contains(kCompactGradients) ? store.at(kCompactGradients) : gradients;
  const Bucket whole{0, gradients.type.elements()};
  const std::vector<Launch> old = std::exchange(step.launches, {});
  const auto update = find_update(old, gradients);

  auto next = old.begin();
  const auto keep_until = [&](auto end) {
    for (; next < end; ++next) step.launches.push_back(*next);
  };
  const int64_t scratch_offset = round_up(step.workspace_bytes, kAlignment);
  const auto add_cast = [&](const ArenaSlice& from, const ArenaSlice& to) {
    if (&carrier == &gradients) return;
    const Launch& cast = step.launches.emplace_back(cast_launch(backend, store, from, to, scratch_offset));
    step.workspace_bytes = std::max(step.workspace_bytes, scratch_offset + cast.scratch.bytes);
  };
  const auto end_backward_pass = [&] {
    keep_until(update);
    step.launches.push_back(timer_launch(start_waiting_, {}));
  };
  if (!collective_->is_queued()) end_backward_pass();
  for (const Bucket bucket : cut_into_buckets(whole.count)) {
    const ArenaSlice own(gradients, bucket), sent(carrier, bucket);
    const auto uses_it = [&](const Launch& launch) { return touches(launch, own.address); };
    keep_until(std::find_if(std::reverse_iterator(update), old.rend(), uses_it).base());
    add_cast(own, sent);
    step.launches.push_back(reduce_launch(*collective_, sent));
  }
  if (collective_->is_queued()) end_backward_pass();
  const ArenaSlice all_sent(carrier, whole);
  step.launches.push_back(timer_launch(stop_waiting_, {all_sent.address}));
  add_cast(all_sent, {gradients, whole});
  keep_until(old.end());

  order_lanes(step.launches);
  step.is_recordable = collective_->is_queued();
}

}  // namespace cnnbench
