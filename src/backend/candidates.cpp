#include "backend/candidates.h"

#include <fmt/ranges.h>

#include "backend/program.h"
#include "ops/expr.h"

namespace cnnbench {
namespace {

Kernel all_reduce_kernel(const TensorType& type, Collective* collective) {
  const auto bind = [=](const Operands& io) {
    if (collective == nullptr || io[AllReduce::kX] != io[AllReduce::kY])
      throw std::logic_error("AllReduce needs a collective, and must work in place");
    return collective->all_reduce(io[AllReduce::kY], type);
  };
  return {.name = collective ? collective->name() : "all-reduce",
          .lane = collective && !collective->is_queued() ? Lane::kMain : Lane::kTransfer,
          .bind = bind,
          .is_all_reduce = true};
}

// Compiles the op's decomposition into a small program, whose work space is the kernel's scratch space. The outputs are
// written last, as they may alias the inputs.
template <class O>
Kernel decomposed_kernel(const O& op, const OpSignature& signature, const Backend& backend) {
  Graph graph;
  StoreMap operands;
  std::vector<int64_t> starts;  // The offsets in `operands` of the inputs, and then of the outputs.
  const auto add_operand = [&](const TensorType& type) {
    std::string name = std::to_string(starts.size());
    operands.add(name, type);
    starts.push_back(operands.at(name).offset);
    return name;
  };
  Inputs<Expr> inputs;
  for (TensorType type : signature.inputs) {
    type.shape = type.shape.empty() ? Shape{1, 1} : Shape{type.rows(), type.channels()};
    const Expr input(graph, graph.load(add_operand(type), type));
    inputs.push_back(type.dtype == DType::kF32 || type.dtype == DType::kI64 ? input : input.apply(Cast{DType::kF32}));
  }
  for (size_t i = 0; const Expr& result : op.decompose(inputs)) {
    const TensorType type{signature.outputs.at(i++).dtype, {result.rows(), result.columns()}};
    const std::string name = add_operand(type);
    if (result.size() > 0) graph.store(result.apply(Cast{type.dtype}).value(), name);
  }
  const auto program = std::make_shared<const Program>(compile(graph, backend, {}, operands));
  const auto bind = [program, starts](const Operands& io) {
    return in_sequence(program->bind([&](const Address& address) {
      if (address.space == Address::Space::kWorkspace) return static_cast<std::byte*>(io.scratch) + address.offset;
      const size_t i = std::ranges::upper_bound(starts, address.offset) - starts.begin() - 1;
      void* operand = i < io.inputs.size() ? io[In{i}] : io[Out{i - io.inputs.size()}];
      return static_cast<std::byte*>(operand) + (address.offset - starts[i]);
    }));
  };
  Kernel kernel{.name = "decomposed", .scratch_bytes = program->workspace_bytes, .bind = bind};
  if (backend.is_host()) return kernel;
  for (const Launch& launch : program->launches) kernel.extra_bytes += launch.moved_bytes();
  for (const Types& types : {signature.inputs, signature.outputs}) {
    for (const TensorType& type : types) kernel.extra_bytes -= type.bytes();
  }
  return kernel;
}

}  // namespace

std::vector<Candidate> candidates_for(const OpSignature& signature, const Backend& backend) {
  backend.activate();
  if (signature.is<AllReduce>()) return {candidate_of(all_reduce_kernel(signature[AllReduce::kX], backend.collective))};
  std::vector<Candidate> found = backend.candidates(signature);
  std::visit(
      [&](const auto& op) {
        if constexpr (requires { op.decompose(Inputs<Expr>()); }) {
          if (found.empty())
            found.push_back({"decomposed", [=, &backend] { return decomposed_kernel(op, signature, backend); }});
        }
      },
      signature.op);
  return found;
}

std::optional<Kernel> make_kernel(const OpSignature& signature, const Backend& backend, std::string_view preferred) {
  std::vector<Candidate> candidates = candidates_for(signature, backend);
  std::ranges::stable_partition(candidates, [&](const Candidate& c) { return c.name == preferred; });
  for (const Candidate& candidate : candidates) {
    if (std::optional<Kernel> kernel = candidate.make()) return kernel;
  }
  return std::nullopt;
}

bool has_kernels_for(const Graph& graph, const Rewrite& change, const Backend& backend) {
  backend.activate();
  return std::ranges::all_of(change.after, [&](const Node& node) {
    return std::ranges::any_of(backend.candidates(signature_of(graph, node)),
                               [](const Candidate& candidate) { return candidate.make().has_value(); });
  });
}

std::string key_of(const OpSignature& signature) {
  return fmt::format("{} {} -> {}{}", identity_of(signature.op), fmt::join(signature.inputs, " "),
                     fmt::join(signature.outputs, " "),
                     signature.constants.empty() ? "" : fmt::format(" constants {}", signature.constants));
}

std::string key_of(const Graph& graph, const Rewrite& change) {
  std::string key(change.name);
  for (const Node& node : change.before) key += "; " + key_of(signature_of(graph, node));
  return key;
}

KernelChoices apply_rewrites(Graph& graph, const Backend& backend, const KernelChoices& choices) {
  KernelChoices followed;
  rewrite(graph, [&](const Rewrite& change) {
    const auto choice = choices.find(key_of(graph, change));
    if (choice == choices.end()) return false;
    followed.insert(*choice);
    return choice->second == kFused && has_kernels_for(graph, change, backend);
  });
  return followed;
}

KernelChoices choose_every_rewrite(Graph& graph, const Backend& backend) {
  KernelChoices choices;
  rewrite(graph, [&](const Rewrite& change) {
    choices[key_of(graph, change)] = kFused;
    return has_kernels_for(graph, change, backend);
  });
  return choices;
}

std::string format_as(const OpSignature& signature) {
  return fmt::format("{} {} -> {}", label_of(signature.op), fmt::join(signature.inputs, " "),
                     fmt::join(signature.outputs, " "));
}

}  // namespace cnnbench
