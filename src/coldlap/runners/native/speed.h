// Tells how fast this lap's core is now, and how long the lap has waited for cores.

#pragma once

#include <dirent.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "failure.h"
#include "system.h"

namespace coldlap {

// A fixed workload that is made like a model: mostly multiplying, and some reading of memory.
class SpeedCheck {
 public:
  // Times it, and returns that as an entry of the report's `checks`.
  std::string timed() {
    int64_t best_ns = pass_ns();  // The first passes only fill the caches.
    for (int pass = 1; pass < 5; ++pass) {
      best_ns = std::min(best_ns, pass_ns());
    }
    return "[\"" + escaped(kind()) + "\", " + std::to_string(best_ns + 1) + "]";
  }

 private:
  using Floats = float __attribute__((vector_size(16)));
  static constexpr size_t kInCache = 1024;
  static constexpr size_t kPerLine = 4;

  // Its time depends on the compiler and on the kind of core, so each pair has its usual time.
  static std::string kind() {
    const std::string core = "/sys/devices/system/cpu/cpu" + std::to_string(sched_getcpu());
    int64_t khz = 0;
    std::ifstream(core + "/cpufreq/cpuinfo_max_freq") >> khz;
    const std::string compiler = std::string("C++ ") + __VERSION__;
    return compiler.substr(0, 40) + (khz > 0 ? " at " + std::to_string(khz / 1000) + " MHz" : "");
  }

  int64_t pass_ns() {
    const int64_t start_ns = now_ns();
    std::array<Floats, 8> sums{};
    for (int round = 0; round < 3000; ++round) {
      for (size_t at = 0; at < kInCache; at += sums.size()) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < sums.size(); ++lane) {
          sums[lane] += values_[at + lane] * 0.5F;
        }
      }
    }
    for (size_t at = 0; at < values_.size(); at += 2 * kPerLine) {
      sums[0] += values_[at];
      sums[1] += values_[at + kPerLine];
    }
    for (const Floats& each : sums) {
      result_ = each[0];
    }
    return now_ns() - start_ns;
  }

  std::vector<Floats> values_ = std::vector<Floats>(size_t{1} << 18U, Floats{1, 1, 1, 1});
  volatile float result_ = 0;  // Keeps the compiler from dropping the work.
};

// How long a thread has waited for a core, or -1 where the kernel does not tell.
inline int64_t queued_ns(const std::string& folder = "/proc/thread-self") {
  int64_t ran = 0;
  int64_t queued = 0;
  return std::ifstream(folder + "/schedstat") >> ran >> queued && ran > 0 ? queued : -1;
}

// Counts from when it is made how long this process's threads wait for cores.
class Queueing {
 public:
  explicit Queueing(size_t threads) : cores_(static_cast<int64_t>(threads)) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
      cores_ = std::min<int64_t>(cores_, CPU_COUNT(&allowed));
    }
  }

  // As JSON. A wait for one of its own threads does not count.
  [[nodiscard]] std::string total_ns() const {
    const int64_t unused_ns = (cores_ * (now_ns() - at_ns_)) - (cpu_ns() - cpu_ns_);
    const int64_t total = std::min(of_all_threads() - queued_ns_, unused_ns);
    return queued_ns() < 0 ? "null" : std::to_string(std::max<int64_t>(total, 0));
  }

 private:
  static int64_t of_all_threads() {
    int64_t total = 0;
    const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir("/proc/self/task"), closedir);
    while (const dirent* task = tasks ? readdir(tasks.get()) : nullptr) {
      if (task->d_name[0] != '.') {
        total += std::max<int64_t>(queued_ns(std::string("/proc/self/task/") + task->d_name), 0);
      }
    }
    return total;
  }

  int64_t cores_;
  int64_t queued_ns_ = of_all_threads();
  int64_t cpu_ns_ = cpu_ns();
  int64_t at_ns_ = now_ns();
};

}  // namespace coldlap
