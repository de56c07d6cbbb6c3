#include <cstdlib>

#include <gmock/gmock.h>

#include "base/parallel.h"
#include "support/files.h"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const cnnbench::TemporaryFolder cache;
  setenv("CNNBENCH_CACHE_DIR", cache.path().c_str(), 1);
  cnnbench::set_thread_count(2);
  return RUN_ALL_TESTS();
}
