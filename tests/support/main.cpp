#include <cstdlib>

#include <gmock/gmock.h>

#include "base/parallel.h"
#include "support/files.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that would fail the tests, as it should.
  testing::InitGoogleMock(&argc, argv);
  const cnnbench::TemporaryFolder cache;
  setenv("CNNBENCH_CACHE_DIR", cache.path().c_str(), 1);
  cnnbench::set_thread_count(2);
  return RUN_ALL_TESTS();
}
