#include "backend/onednn/device.h"

#include <dlfcn.h>

namespace cnnbench::onednn {
namespace {

thread_local const Device* chosen_device = nullptr;

dnnl::memory::desc bytes_desc(int64_t bytes) {
  return {{std::max<int64_t>(bytes, 1)}, dnnl::memory::data_type::u8, dnnl::memory::format_tag::a};
}

}  // namespace

Device::Device(dnnl::engine::kind kind, int index, FindKernel find_cast)
    : engine(kind, index), stream(engine), own_cast(find_cast) {}

Device::~Device() {
  if (chosen_device == this) chosen_device = nullptr;
}

void Device::activate() const { chosen_device = this; }

// OpenCL's default is a buffer object, which has no addresses. Its call for unified memory is found at run time, so
// that any build of oneDNN can stand in for the one that we linked.
dnnl::memory Device::memory_at(void* address, const dnnl::memory::desc& desc) const {
  using Create = dnnl_status_t (*)(dnnl_memory_t*, const_dnnl_memory_desc_t, dnnl_engine_t, int, void*);
  constexpr int kUnifiedMemory = 0;
  static const auto kCreateInOpenCl = reinterpret_cast<Create>(dlsym(RTLD_DEFAULT, "dnnl_ocl_interop_memory_create"));
  if (!is_gpu() || kCreateInOpenCl == nullptr) return {desc, engine, address};
  dnnl_memory_t memory = nullptr;
  dnnl::error::wrap_c_api(kCreateInOpenCl(&memory, desc.get(), engine.get(), kUnifiedMemory, address),
                          "could not create a memory object");
  return dnnl::memory(memory);
}

dnnl::memory Device::allocate(int64_t bytes) const { return memory_at(DNNL_MEMORY_ALLOCATE, bytes_desc(bytes)); }

void Device::map(const void* address, int64_t bytes, absl::FunctionRef<void(std::byte*)> visit) const {
  if (bytes == 0) return;
  stream.wait();
  const dnnl::memory memory = memory_at(const_cast<void*>(address), bytes_desc(bytes));
  auto* mapped = memory.map_data<std::byte>();
  visit(mapped);
  memory.unmap_data(mapped);
}

const Device& device() {
  if (chosen_device == nullptr) throw std::logic_error("this thread has no active back end");
  return *chosen_device;
}

}  // namespace cnnbench::onednn
