// What the lap asks of the operating system and of ExecuTorch's thread pool.

#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <fstream>
#include <string>

#include "failure.h"
#include "order.h"

// The wheel exports these, but leaves their header out.
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  [[nodiscard]] size_t get_thread_count() const;
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

namespace coldlap {

// Returns the count that the pool then has.
inline size_t use_threads(size_t threads) {
  auto* const pool = executorch::extension::threadpool::get_threadpool();
  require(pool != nullptr, "ExecuTorch could not read this CPU, so it has no thread pool");
  pool->_unsafe_reset_threadpool(static_cast<uint32_t>(threads));
  return pool->get_thread_count();
}

// Loading a library of kernels registers them with the runtime.
inline void load_kernels(const std::string& path) {
  begin_step("Loading the runtime's language kernels");
  if (dlopen(path.c_str(), RTLD_NOW) == nullptr) {
    throw std::runtime_error(dlerror());
  }
}

inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return (static_cast<int64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec;
}

inline int64_t cpu_ns() { return now_ns(CLOCK_PROCESS_CPUTIME_ID); }

// A line of /proc/self/status, since getrusage's peak includes the process that started this one.
inline int64_t memory_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == key && status >> kibibytes) {
      break;
    }
  }
  return kibibytes * 1024;
}

// This lap's place in a ring of laps that take turns.
class Ring {
 public:
  static constexpr char kGo = 'g';
  static constexpr char kMore = 'm';  // Go on, for a lap lacks iterations.
  static constexpr char kStop = 's';

  // Opening one end of a pipe waits for the other, so one lap must do it the other way round.
  explicit Ring(const Order& order) {
    if (order.first) {
      pass_ = open(order.pass.c_str(), O_WRONLY);
    }
    wait_ = open(order.wait.c_str(), O_RDONLY);
    if (!order.first) {
      pass_ = open(order.pass.c_str(), O_WRONLY);
    }
    require(wait_ >= 0 && pass_ >= 0, "the pipes for taking turns cannot be opened");
  }

  [[nodiscard]] char wait() const {
    char word = 0;
    begin_step("Taking turns");
    require(read(wait_, &word, 1) == 1, kEndedEarly);
    return word;
  }

  void pass(char word) const {
    begin_step("Taking turns");
    require(write(pass_, &word, 1) == 1, kEndedEarly);
  }

 private:
  static constexpr const char* kEndedEarly = "another lap ended early";

  int wait_ = -1;
  int pass_ = -1;
};

}  // namespace coldlap
