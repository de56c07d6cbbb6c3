#include <random>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "accept/judge/page.h"
#include "accept/links.h"
#include "base/file.h"
#include "base/random.h"
#include "support/acceptance.h"
#include "support/records.h"

namespace cnnbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void set_rate(DeviceRecord& device, double rate) {
  device.soak = SoakRecord{.samples = {{60, 6400 / rate, 6400}}, .checksum = "cafe", .repeats = 100};
}

Acceptance healthy_cluster(int hosts, int gpus) {
  Acceptance cluster;
  std::vector<std::string> names;
  for (int rank = 0; rank < hosts * gpus; ++rank) {
    names.push_back(fmt::format("n{}", rank / gpus));
    cluster.devices.push_back({.rank = rank,
                               .host = names.back(),
                               .device = fmt::format("gpu:{}", rank % gpus),
                               .name = "G1",
                               .setup = {{"driver", "580"}},
                               .gpus_on_host = gpus,
                               .batch = 64,
                               .recipe = "r"});
    set_rate(cluster.devices.back(), 1000);
  }
  for (const LinkRound& round : plan_link_rounds(names)) {
    for (const auto& [from, to] : round) cluster.links.push_back({from, to, {1e10, 1e-5}});
  }
  return cluster;
}

// As "3: what".
std::vector<std::string> findings_in(const Acceptance& cluster, bool faults, const Standards& standards = {}) {
  std::vector<std::string> lines;
  for (const Finding& finding : judge(cluster, standards).findings) {
    if (finding.is_fault == faults) lines.push_back(fmt::format("{}: {}", fmt::join(finding.ranks, ","), finding.what));
  }
  return lines;
}

auto finding(const std::string& start) { return testing::StartsWith(start); }

TEST(Acceptance, PassesAHealthyCluster) { EXPECT_THAT(judge(healthy_cluster(4, 2), {}).findings, IsEmpty()); }

TEST(Acceptance, NamesASlowDeviceAmongAnyNumber) {
  for (const int hosts : {2, 3, 4, 100}) {
    Acceptance cluster = healthy_cluster(hosts, 1);
    set_rate(cluster.devices[1], 700);
    EXPECT_THAT(findings_in(cluster, true), ElementsAre(finding("1: slow: 700"))) << hosts;
    EXPECT_THAT(findings_in(cluster, true, {.fail_below = 0.6}), IsEmpty());
  }
}

TEST(Acceptance, NamesASlowHalfAndADeviceWhoseLinksWereLeftOut) {
  Acceptance cluster = healthy_cluster(4, 1);
  for (const int rank : {0, 1}) set_rate(cluster.devices[rank], 780);
  std::erase_if(cluster.links, [](const LinkRecord& link) { return link.to == 3; });
  EXPECT_THAT(findings_in(cluster, true), ElementsAre(finding("0,1: slow"), finding("3: its links were not tested")));
}

TEST(Acceptance, FindsASmallLossAmongManyWithoutFalseAlarms) {
  std::mt19937 generator(Random(1).below(1000));
  std::normal_distribution rate(1000.0, 10.0);
  for (int trial = 0; trial < 10; ++trial) {
    Acceptance cluster = healthy_cluster(128, 8);
    for (DeviceRecord& device : cluster.devices) set_rate(device, rate(generator));
    set_rate(cluster.devices[500], 920);
    EXPECT_THAT(findings_in(cluster, true), ElementsAre(finding("500: slow")));
  }
}

TEST(Acceptance, BlamesAHostOrAPairForSlowLinks) {
  for (const int hosts : {3, 4, 20}) {
    Acceptance cluster = healthy_cluster(hosts, 1);
    for (LinkRecord& link : cluster.links) link.link.bytes_per_second /= link.from == 2 || link.to == 2 ? 2 : 1;
    EXPECT_THAT(findings_in(cluster, true), ElementsAre(finding("2: slow link: 50% of the usual bandwidth to every")));
  }
  Acceptance cluster = healthy_cluster(4, 1);
  for (LinkRecord& link : cluster.links) link.link.bytes_per_second /= link.from == 0 && link.to == 2 ? 4 : 1;
  EXPECT_THAT(findings_in(cluster, true),
              ElementsAre("0: slow link: 25% of the usual bandwidth to gpu:0 on n2 (rank 2)"));
}

TEST(Acceptance, AllowsUnequalWiringThatAllHostsShare) {
  Acceptance cluster = healthy_cluster(3, 4);
  for (LinkRecord& link : cluster.links) link.link.bytes_per_second *= link.from / 2 == link.to / 2 ? 10 : 1;
  EXPECT_THAT(judge(cluster, {}).findings, IsEmpty());
}

TEST(Acceptance, NamesWrongBitsDeathsAndLostGpus) {
  Acceptance cluster = healthy_cluster(8, 1);
  soak_of(cluster.devices[0]).mismatches = 1;
  soak_of(cluster.devices[1]).checksum = "beef";
  soak_of(cluster.devices[2]).samples[0].uncorrected_errors = 1;
  cluster.devices[3].stage = "the soak";
  cluster.devices[4].check_faults = {"Kernels in tf32, Conv2D: wrong"};
  cluster.devices[5].device = "cpu:0";
  cluster.links[0].wrong_sums = 1;
  EXPECT_THAT(findings_in(cluster, true),
              ElementsAre(finding("0: silent corruption: 1 of 100"), finding("1: silent corruption: one step"),
                          "2: 1 uncorrected memory error", finding("3: stopped answering during the soak"),
                          finding("4: failed 1 of"), finding("5: no GPU could be used"), HasSubstr("wrong sums")));

  Acceptance two = healthy_cluster(2, 1);
  soak_of(two.devices[1]).checksum = "beef";
  EXPECT_THAT(findings_in(two, true), ElementsAre(finding("0,1: silent corruption")));
  EXPECT_THAT(findings_in(two, true, {healthy_cluster(2, 1)}), ElementsAre(finding("1: silent corruption")));
}

TEST(Acceptance, WarnsOfDifferencesInSetUp) {
  Acceptance cluster = healthy_cluster(3, 2);
  cluster.devices[2].setup["driver"] = cluster.devices[3].setup["driver"] = "550";
  cluster.devices[5].setup["NCCL_IB_DISABLE"] = "1";
  soak_of(cluster.devices[0]).samples[0].throttles = {"heat", "power limit"};
  soak_of(cluster.devices[1]).samples[0].throttles = {"power limit"};
  EXPECT_THAT(findings_in(cluster, false),
              ElementsAre("0: throttled by heat", "2,3: set-up: driver is 550, where most of its kind have 580",
                          "5: set-up: NCCL_IB_DISABLE is 1, where most of its kind have unset"));
  EXPECT_EQ(report_acceptance(cluster, {}).status(), Status::kPass);
}

TEST(Acceptance, HoldsAClusterThatSlowedAsAWholeToItsBaseline) {
  Acceptance cluster = healthy_cluster(2, 1);
  for (DeviceRecord& device : cluster.devices) set_rate(device, 800), device.setup["driver"] = "590";
  cluster.links[0].link.bytes_per_second /= 2;
  EXPECT_THAT(findings_in(cluster, true), IsEmpty());
  EXPECT_THAT(findings_in(cluster, false), ElementsAre(HasSubstr("links between hosts is not judged")));
  const Standards standards{healthy_cluster(2, 1)};
  EXPECT_THAT(findings_in(cluster, true, standards),
              ElementsAre(finding("0,1: slow: under 85%"), finding("0: slow link")));
  EXPECT_THAT(findings_in(cluster, false, standards),
              ElementsAre("0,1: set-up: driver is 590, where the baseline had 580"));
}

TEST(Acceptance, DoesNotPassASpeedThatItCouldNotJudge) {
  const Acceptance lone = healthy_cluster(1, 1);
  const Report open = report_acceptance(lone, {});
  EXPECT_EQ(open.status(), Status::kNotJudged);
  EXPECT_THAT(to_html(open.page), testing::Not(testing::ContainsRegex("PASS|>pass<")));
  EXPECT_EQ(report_acceptance(lone, {lone}).status(), Status::kPass);
  EXPECT_EQ(report_acceptance(lone, {.least_rate = 999}).status(), Status::kPass);
  EXPECT_THAT(findings_in(healthy_cluster(2, 1), true, {.least_rate = 1001}),
              ElementsAre(finding("0,1: slow: under the 1001")));
  EXPECT_THAT(to_text(report_acceptance(healthy_cluster(2, 1), {}).summary), HasSubstr("links could not be judged"));
}

TEST(Acceptance, ListsTheHostsToDrainByTheLaunchersNames) {
  Acceptance cluster = healthy_cluster(8, 2);
  const auto drain = [&] { return setting_text(report_acceptance(cluster, {}).facts.at("drain")); };
  EXPECT_EQ(drain(), "");
  for (const int rank : {2, 3, 4}) set_rate(cluster.devices[rank], 500);
  for (LinkRecord& link : cluster.links) link.wrong_sums = link.from == 10 && link.to == 14 ? 1 : 0;
  EXPECT_EQ(drain(), "n[1-2,5,7]");
  cluster.launched_hosts = {"", "", "a; reboot", "10.0.0.1"};
  EXPECT_THAT(to_text(report_acceptance(cluster, {}).summary), HasSubstr("NodeName='a; reboot,n[1-2,5,7]' State"));
}

TEST(Acceptance, KeepsItsSummaryShortHoweverMuchIsWrong) {
  Acceptance cluster = healthy_cluster(128, 8);
  for (int rank = 0; rank < 400; ++rank) set_rate(cluster.devices[rank], 300 + rank);
  EXPECT_LT(std::ranges::count(to_text(report_acceptance(cluster, {}).summary), '\n'), 60);
}

TEST(Acceptance, ReadsAFolderWithGapsAndDamage) {
  const TemporaryFolder temporary;
  const AcceptanceFolder folder(temporary.path());
  folder.begin("cnnbench accept", {"n0", "n1", "n2"});
  folder.write(healthy_cluster(1, 1).devices[0]);
  write_file(folder.device_file(1), R"({"schema": 1, "ho)");
  EXPECT_THAT(findings_in(folder.read(), true),
              ElementsAre(HasSubstr("1.json: it is cut off"), finding("2: never answered")));
  EXPECT_THAT(folder.read().devices[0].rate(), testing::Optional(testing::DoubleEq(1000)));
}

// The fixture was written by the first release with this format, and must never change.
TEST(Acceptance, OpensAFolderOfSchema1) {
  const Acceptance stored = AcceptanceFolder(fixture("acceptance_schema_1")).read();
  EXPECT_EQ(stored.links.size(), 1);
  EXPECT_EQ(stored.devices.at(1).identity.at("pci_address"), "0000:02:00.0");
  EXPECT_THAT(merged(soak_of(stored.devices[1]).samples).celsius, testing::Optional(62));
  EXPECT_TRUE(forecast_joint_run(stored, Norms(stored)));
  EXPECT_EQ(report_acceptance(stored, {stored}).status(), Status::kPass);
}

TEST(LinkRounds, PairEachMemberOnceARoundAndAllOfAFew) {
  for (int hosts = 1; hosts <= 20; ++hosts) {
    for (const int each : {1, 3}) {
      std::vector<std::string> names(hosts * each);
      for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i % hosts);
      std::set<std::pair<int, int>> pairs;
      for (const LinkRound& round : plan_link_rounds(names)) {
        std::set<int> busy;
        for (const auto& [one, other] : round)
          EXPECT_TRUE(busy.insert(one).second && busy.insert(other).second && pairs.emplace(one, other).second);
      }
      const int between = hosts <= 8 ? hosts * (hosts - 1) / 2 : 7 * (hosts / 2);
      EXPECT_EQ(pairs.size(), hosts * each * (each - 1) / 2 + each * between) << hosts << " " << each;
    }
  }
}

TEST(SoakRecord, StaysSmallAndEvenAndLosesNothing) {
  SoakRecord soak;
  for (int second = 0; second < 100'000; ++second)
    soak.add({1, 0.5, 10, 1000, second < 50'000 ? 100 : 300, second == 777 ? 95 : 60, second == 5 ? 1 : 0});
  EXPECT_EQ(soak.samples.size(), SoakRecord::kMostSamples);
  const auto [shortest, longest] = std::ranges::minmax(std::span(soak.samples).first(119), {}, &SoakSample::seconds);
  EXPECT_LT(longest.seconds, 3 * shortest.seconds);
  const SoakSample all = merged(soak.samples);
  EXPECT_EQ(all.images, 1'000'000);
  EXPECT_EQ(all.celsius, 95);
  EXPECT_EQ(all.corrected_errors, 1);
  EXPECT_NEAR(all.images_per_joule().value_or(0), 20.0 / 200, 1e-9);

  RunRecord run{.steps = std::vector<StepRecord>(1'000'000), .soak = soak};
  run.steps.back().step = 1'000'000;
  const std::string file = record_text(run);
  EXPECT_LT(file.size(), 150'000);
  EXPECT_EQ(nlohmann::json::parse(file)["steps"].back()["step"], 1'000'000);
}

TEST(Prediction, HidesWhatTheBackwardPassCovers) {
  const LoneStep step{10, 1, 0, {{1000, 0.5}, {1000, 0.9}}};
  EXPECT_DOUBLE_EQ(step.predicted_rate({{1e30, 0}}, 1024), 10240);
  EXPECT_DOUBLE_EQ(step.predicted_rate({{5000, 0}}, 2), 20 / (1 + 0.2));        // Only the last shows.
  EXPECT_DOUBLE_EQ(step.predicted_rate({{1000, 0}}, 2), 20 / (0.5 + 2 + 0.1));  // The link is never idle.
  EXPECT_DOUBLE_EQ(step.predicted_rate({{1000, 0}}, 4), 40 / (0.5 + 3 + 0.1));
  EXPECT_DOUBLE_EQ(step.predicted_rate({{1e30, 0.01}}, 8), 80 / (1 + 3 * 0.06));  // And two meetings.
}

TEST(Prediction, SumsWithinEachHostAndThenBetweenThem) {
  const Links links{{1000, 0}, 4, {10'000, 0}};
  EXPECT_DOUBLE_EQ(links.seconds_to_sum(1000, 2), 0.1);
  EXPECT_DOUBLE_EQ(links.seconds_to_sum(1000, 4), 0.15);
  EXPECT_DOUBLE_EQ(links.seconds_to_sum(1000, 8), 0.15 + 1);
}

}  // namespace
}  // namespace cnnbench
