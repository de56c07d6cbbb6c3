#include <rapidcheck.h>

#include "base/lists.h"
#include "importer/arithmetic.h"
#include "support/convolution_shapes.h"
#include "support/files.h"
#include "support/graphs.h"

// The same steps must give the same numbers on the host's constants and in the graph. ONNX's own tests hold the first
// to the standard, but only one step at a time and in the plain order.
namespace cnnbench::importer {
namespace {

using Step = std::function<Tensor(const Tensor&)>;

Shape shuffled(Shape items) {
  for (int64_t i = 1; i < std::ssize(items); ++i) std::swap(items[i], items[draw(0, i)]);
  return items;
}

Shape draw_shape_of_size(int64_t size) {
  Shape shape(draw(1, 4), 1);
  for (int64_t factor = 2; size > 1; ++factor) {
    for (; size % factor == 0; size /= factor) shape[draw(0, std::ssize(shape) - 1)] *= factor;
  }
  return shape;
}

Step draw_selection(const Shape& shape, int64_t axis) {
  const int64_t length = shape[axis], step = draw(1, 3), first = draw(0, length - 1);
  Shape any(draw(1, 5));
  for (int64_t& index : any) index = &index != any.data() && draw(0, 3) == 0 ? kZero : draw(0, length - 1);
  const Shape twice = vector_of(counting(2 * length), [](int64_t i) { return i / 2; });
  const Shape indexes = *rc::gen::element(any, twice, sequence(first, divide_up(length - first, step), step));
  return [=](const Tensor& x) { return take(x, axis, indexes); };
}

Step draw_step(const Shape& shape) {
  const int64_t rank = std::ssize(shape), axis = draw(0, rank - 1);
  const Shape order = shuffled(counting(rank));
  Shape axes(order.begin(), order.begin() + draw(1, rank)), part = shape;
  std::ranges::sort(axes);
  for (const int64_t each : axes) part[each] = 1;
  const auto weights = [part](const Tensor& x) {
    return known(*x.context, part,
                 vector_of(counting(product_of(part)), [](int64_t i) { return 0.75F - i % 5 * 0.5F; }));
  };
  switch (draw(0, 12)) {
    case 0:
    case 1:
      return [=](const Tensor& x) { return transpose(x, order); };
    case 2:
    case 3:
      return [other = draw_shape_of_size(product_of(shape))](const Tensor& x) { return reshape(x, other); };
    case 4:
      return draw_selection(shape, axis);
    case 5:
      return [=](const Tensor& x) { return concatenate({expand(weights(x), shape), x, 0.5 * x}, axis); };
    case 6:
      return [=](const Tensor& x) { return weights(x) - x; };
    case 7:
      return [=](const Tensor& x) { return x * weights(x); };
    case 8:
      return [=](const Tensor& x) { return tanh(mean(x, axes)) * x; };
    case 9:
      return [=](const Tensor& x) { return max(x, expand(mean(x, axes), shape)) + largest(x, axes); };
    case 10:
      return [=](const Tensor& x) { return x * apply(Activation::kSigmoid, x); };
    case 11:
      return [=](const Tensor& x) {
        const Tensor centred = x - mean(x, axes);
        return centred / pow(mean(pow(centred, 2), axes) + 0.1, 0.5) * weights(x) + weights(x);
      };
    default:
      return [=](const Tensor& x) { return sum(x, axes); };
  }
}

TEST(ImportedTensors, GiveTheSameInTheGraphAsOnTheHost) {
  const auto reference = make_cpu_backend(KernelSet::kReference), library = make_cpu_backend(KernelSet::kLibrary);
  EXPECT_TRUE(rc::check([&] {
    const int64_t batch = draw(1, 3);
    const Shape shape{draw(1, 2), 2 * draw(1, 3), draw(1, 4), draw(1, 6)}, order = shuffled(counting(4));
    Draft draft{{.batch = batch, .phase = Phase::kInference}};
    Graph& graph = draft.network.graph;
    Context context{Scope(draft), graph.load("x", {DType::kF32, {batch, 1, 1, product_of(shape)}}), batch};
    Tensor y = computed({.context = &context, .is_per_picture = true}, context.images, shape, order);

    Tensors inputs;
    std::vector<Tensor> expected;
    for (Random random(1); std::ssize(expected) < batch;) {
      const Numbers numbers = vector_of(counting(y.size()), [&](int64_t) -> float { return random.uniform(-2, 2); });
      expected.push_back(known(context, shape, numbers));
      std::ranges::copy(numbers_in(transpose(expected.back(), order)), std::back_inserter(inputs["x"]));
    }
    for (int64_t count = draw(1, 8); count > 0 && y.size() < 2000; --count) {
      const Step step = draw_step(y.shape);
      y = step(y);
      for (Tensor& picture : expected) picture = step(picture);
    }

    RC_ASSERT(y.shape == expected[0].shape);
    graph.store(graph.apply("y", Cast{DType::kF32}, {arranged(y, counting(y.rank()))}), "y");
    for (const Parameter& parameter : draft.network.parameters)
      std::ranges::copy(parameter.values(), std::back_inserter(inputs[parameter.name]));
    std::vector<double> wanted;
    for (const Tensor& picture : expected) std::ranges::copy(numbers_in(picture), std::back_inserter(wanted));
    for (Backend* backend : {reference.get(), library.get()}) {
      const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-4 * (1 + std::abs(b)); };
      RC_ASSERT(std::ranges::equal(evaluate(*backend, graph, inputs).at("y"), wanted, is_near));
    }
  }));
}

TEST(ImportedTensors, AnyTransposesAndReshapesThatCancelCostNothing) {
  EXPECT_TRUE(rc::check([] {
    const Shape shape = draw_shape_of_size(360), there = shuffled(counting(std::ssize(shape)));
    Shape back(there.size());
    for (size_t axis = 0; axis < there.size(); ++axis) back[there[axis]] = axis;
    Draft draft{};
    Context context{Scope(draft), draft.network.graph.load("x", {DType::kF32, {1, 360}}), 1};
    const Tensor x = computed({.context = &context}, context.images, shape, counting(std::ssize(shape)));
    const Tensor moved = transpose(x, there);
    const Tensor y = transpose(reshape(reshape(moved, draw_shape_of_size(360)), moved.shape), back);
    RC_ASSERT(arranged(y, counting(y.rank())) == context.images);
  }));
}

}  // namespace
}  // namespace cnnbench::importer
