#include "hub/hub_model.h"

#include <future>

#include "support/fake_hub.h"

namespace cnnbench {
namespace {

namespace fs = std::filesystem;

// These are the hashes of "hello\n", from `git hash-object` and `sha256sum`.
constexpr const char* kHelloInGit = "ce013625030ba8dba906f756967f9e9ca394464a";
constexpr const char* kHelloSha256 = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";

class Hub : public testing::Test {
 protected:
  Hub() { hub.files = {{"config.json", "hello\n"}, {"model.safetensors", "hello\n"}}; }

  static fs::path fetch(const std::string& file = "model.safetensors", const std::string& address = "hf://owner/name") {
    return HubModel(address, hub_settings()).fetch(file);
  }

  static std::string refusal(const std::string& address = "hf://owner/name") {
    return refusal_of([&] { fetch("model.safetensors", address); });
  }

  FakeHub hub;
  const fs::path cached = hub.home / "hub/models--owner--name";
};

TEST_F(Hub, DownloadsOnceIntoTheLayoutOfHuggingfaceHub) {
  const fs::path snapshot = cached / "snapshots" / hub.commit;
  EXPECT_EQ(fetch("config.json"), snapshot / "config.json");
  EXPECT_EQ(read_file(fetch()), "hello\n");
  EXPECT_EQ(fs::read_symlink(snapshot / "config.json"), fs::path("../../blobs") / kHelloInGit);
  EXPECT_EQ(fs::read_symlink(snapshot / "model.safetensors"), fs::path("../../blobs") / kHelloSha256);
  EXPECT_EQ(read_file(cached / "refs/main"), hub.commit);

  hub.commit = std::string(40, 'b');
  EXPECT_EQ(fetch(), cached / "snapshots" / hub.commit / "model.safetensors");
  EXPECT_EQ(hub.storage.count(), 1) << "the new commit has the same content";
}

TEST_F(Hub, AnUpdateMovesTheBranchOnlyOnceItIsWhole) {
  fetch();
  const std::string old = std::exchange(hub.commit, std::string(40, 'b'));
  HubModel model("hf://owner/name", hub_settings());
  model.fetch("config.json", true);
  EXPECT_EQ(read_file(cached / "refs/main"), old);
  model.fetch("model.safetensors");
  EXPECT_EQ(read_file(cached / "refs/main"), hub.commit);
}

TEST_F(Hub, AnEndpointWithoutASchemeMeansHttps) {
  const ScopedVariable endpoint("HF_ENDPOINT", "mirror.invalid/");
  EXPECT_EQ(hub_settings().endpoint, "https://mirror.invalid");
}

TEST_F(Hub, TakesAllFilesFromOneCommit) {
  HubModel model("hf://owner/name", hub_settings());
  model.fetch("config.json");
  model.fetch("model.safetensors");
  EXPECT_EQ(hub.server.count("/main/"), 1);
}

TEST_F(Hub, TakesRevisionsAndFollowsARenamedModel) {
  fetch("config.json", "hf://owner/name@refs/pr/1");
  EXPECT_EQ(read_file(cached / "refs/refs/pr/1"), hub.commit);
  const int64_t requests = hub.server.count();
  fetch("config.json", "hf://owner/name@" + hub.commit);
  EXPECT_EQ(hub.server.count(), requests) << "a commit never changes";
  EXPECT_EQ(read_file(fetch("model.safetensors", "hf://owner/renamed")), "hello\n");
}

TEST_F(Hub, OfManyWhoAskAtOnceOneDownloads) {
  hub.files["model.safetensors"].assign(500'000, 'x');
  std::vector<std::future<fs::path>> paths(4);
  for (auto& path : paths) path = std::async(std::launch::async, [] { return fetch(); });
  for (auto& path : paths) EXPECT_EQ(fs::file_size(path.get()), 500'000);
  EXPECT_EQ(hub.storage.count(), 1);
}

TEST_F(Hub, TheTokenGoesToTheHubAndNotToTheStorage) {
  hub.needed_token = "secret";
  EXPECT_THAT(refusal(), HasSubstr("is gated"));
  write_file(hub.home / "token", "secret\r\n");
  EXPECT_EQ(read_file(fetch("model.safetensors", "hf://owner/renamed")), "hello\n");
  EXPECT_EQ(hub.storage.count(), 1);
  EXPECT_EQ(hub.storage.count("secret"), 0);

  const ScopedVariable token("HF_TOKEN", "other");
  EXPECT_THAT(refusal(), HasSubstr("check that your token"));
}

TEST_F(Hub, GoesThroughAProxy) {
  LoopbackServer unreachable([](const std::string&) { return ""; });
  unreachable.stop();
  const ScopedVariable endpoint("HF_ENDPOINT", unreachable.url()), proxy("http_proxy", hub.server.url()),
      none("no_proxy", {});
  EXPECT_EQ(read_file(fetch("config.json")), "hello\n");
  EXPECT_EQ(hub.server.count("GET " + unreachable.url()), 1);
}

TEST_F(Hub, AWrongNameIsRefusedWithItsCause) {
  EXPECT_THAT(refusal("hf://owner/nome"), HasSubstr("has no model owner/nome"));
  EXPECT_THAT(refusal("hf://owner/name@v2"), HasSubstr("has no revision 'v2'"));
  for (const char* address :
       {"hf://name", "hf:/owner/name", "hf://owner/name/file", "hf://../name", "hf://owner/name@../a"})
    EXPECT_THAT(refusal(address), HasSubstr("is not of the form")) << address;
  hub.files.erase("model.safetensors");
  EXPECT_THAT(refusal(), HasSubstr("has no model.safetensors"));
}

TEST_F(Hub, ABadDownloadIsRefusedAndLeavesNothing) {
  hub.fault = FakeHub::Fault::kCutOff;
  EXPECT_THAT(refusal(), HasSubstr("was cut off after 5 B of 6 B"));
  hub.fault = FakeHub::Fault::kFlippedByte;
  EXPECT_THAT(refusal(), HasSubstr("does not match the hash"));
  EXPECT_TRUE(fs::is_empty(cached / "blobs"));
  hub.fault = FakeHub::Fault::kNone;
  EXPECT_EQ(read_file(fetch()), "hello\n");
}

TEST_F(Hub, ADamagedCopyIsDownloadedAgain) {
  write_file(fetch(), "jello\n");
  EXPECT_EQ(read_file(fetch()), "hello\n");
  EXPECT_EQ(hub.storage.count(), 2);
}

TEST_F(Hub, AHashOrCommitOfAnotherFormNeverBecomesAPath) {
  hub.etag = "../elsewhere";
  EXPECT_THAT(refusal(), HasSubstr("does not answer as the hub does"));
  hub.etag.reset();
  hub.commit = "../elsewhere";
  EXPECT_THAT(refusal(), HasSubstr("does not answer as the hub does"));
  EXPECT_TRUE(fs::is_empty(hub.home.path()));
}

TEST_F(Hub, TheCacheServesWhenTheHubDoesNot) {
  const fs::path path = fetch("config.json");
  hub.fault = FakeHub::Fault::kOverloaded;
  EXPECT_EQ(fetch("config.json"), path);
  EXPECT_THAT(refusal(), HasSubstr("HTTP status 503"));
  hub.server.stop();
  EXPECT_EQ(fetch("config.json"), path);
  EXPECT_THAT(refusal(), HasSubstr("cannot reach " + hub.server.url()));
}

TEST_F(Hub, OfflineItReadsACopiedCacheAndAsksNobody) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "True");
  EXPECT_THAT(refusal(), HasSubstr("HF_HUB_OFFLINE is set"));
  write_file(cached / "refs/main", hub.commit);
  write_file(cached / "snapshots" / hub.commit / "model.safetensors", "copied");
  EXPECT_EQ(read_file(fetch()), "copied");
  EXPECT_EQ(hub.server.count(), 0);
}

TEST(HubSettings, TheMostSpecificVariableNamesTheCache) {
  const ScopedVariable home("HOME", "/home"), no_older("HUGGINGFACE_HUB_CACHE", {}), no_cache("HF_HUB_CACHE", {}),
      no_hf_home("HF_HOME", {}), no_xdg("XDG_CACHE_HOME", {}), no_token("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  EXPECT_EQ(hub_settings().cache, "/home/.cache/huggingface/hub");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(hub_settings().cache, "/xdg/huggingface/hub");
  const ScopedVariable hf_home("HF_HOME", "~/hf");
  EXPECT_EQ(hub_settings().cache, "/home/hf/hub");
  const ScopedVariable cache("HF_HUB_CACHE", "/models");
  EXPECT_EQ(hub_settings().cache, "/models");
}

}  // namespace
}  // namespace cnnbench
