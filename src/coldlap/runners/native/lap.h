// One lap: loads the program, warms it up, times it and reports.

#pragma once

#ifdef COLDLAP_ETDUMP
#include <executorch/devtools/etdump/etdump_flatcc.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <vector>

#include "decoder.h"
#include "failure.h"
#include "order.h"
#include "program.h"
#include "speed.h"
#include "system.h"
#include "values.h"

namespace coldlap {

// Asking for seconds gives no more iterations than this, so that the report stays small.
constexpr size_t kMostIterations = 10'000;
constexpr size_t kMostWarmupsKept = 100;
constexpr size_t kWarmupTokens = 4;
constexpr int64_t kSevere = 3;  // Of Android's thermal statuses.
constexpr int64_t kShortNs = 10'000'000;

inline bool has_elapsed(double seconds, int64_t since_ns) {
  return static_cast<double>(now_ns() - since_ns) >= seconds * 1e9;
}

class Lap {
 public:
  explicit Lap(const Order& order) : order_(order), threads_(use_threads(order.threads)) {
    if (!order.kernels.empty()) {
      load_kernels(order.kernels);
    }
    begin_step("Reading the inputs");
    std::vector<Value> values;
    if (!order.inputs.empty()) {
      values = read_values(order.inputs);
    }
    begin_step(order.load_mode == "mlock" ? "Loading the program and locking it in memory"
                                          : "Loading the program");
    std::unique_ptr<EventTracer> tracer = order.etdump.empty() ? nullptr : make_tracer();
    tracer_ = tracer.get();
    base_bytes_ = memory_bytes("VmRSS:");
    const int64_t start_ns = now_ns();
    program_ = std::make_unique<Program>(order, std::move(tracer));
    load_ns_ = now_ns() - start_ns;
    begin_step("Setting the inputs");
    if (order.new_tokens > 0) {
      decoder_ = std::make_unique<Decoder>(*program_, order);
      begin_step("Filling the cache");
      decoder_->fill_cache();
    } else {
      Method& method = program_->method();
      inputs_ = std::make_unique<Inputs>(
          method, order.inputs.empty() ? zeros_for(method) : std::move(values));
      inputs_->set();
    }
  }

  void warm_up() {
    const int64_t start_ns = now_ns();
    warmup_ns_.push_back(run_untimed());
    if (!order_.outputs.empty()) {
      write_outputs();
    }
    for (size_t count = 1; count < order_.warmup || !has_elapsed(order_.warmup_s, start_ns);
         ++count) {
      warmup_ns_.push_back(run_untimed());
      warmup_ns_.resize(std::min(warmup_ns_.size(), kMostWarmupsKept));
    }
    checks_ = check_.timed();
    if (warmup_ns_.back() < kShortNs) {
      run_untimed();  // The check has pushed the model out of the caches.
    }
    if (tracer_ != nullptr) {
      take_trace();  // Which drops that of the warm-up.
    }
    timed_since_ns_ = now_ns();
  }

  int64_t run_untimed() { return run(std::min(order_.new_tokens, kWarmupTokens)); }

  int64_t run_timed() {
    samples_ns_.push_back(run(order_.new_tokens));
    if (decoder_) {
      first_tokens_ns_.push_back(first_token_ns_);
    }
    return samples_ns_.back();
  }

  void run_alone() {
    const Queueing queueing(threads_);
    while (!has_enough() && thermal_status_ < kSevere) {
      if (order_.window_s > 0) {
        run_window();
      } else {
        run_timed();
      }
    }
    queued_total_ns_ = queueing.total_ns();
    checks_ += ", " + check_.timed();
  }

  // Also records how much of the sample was a wait for a core that another process had.
  int64_t run_timed_with_queue() {
    const int64_t queued_before_ns = queued_ns();
    const int64_t cpu_before_ns = cpu_ns();
    const int64_t sample_ns = run_timed();
    // A wait just outside the timing, or one for this process's own threads, must not count.
    const int64_t idle_ns = std::max<int64_t>(sample_ns - (cpu_ns() - cpu_before_ns), 0);
    if (queued_before_ns >= 0) {
      queued_ns_.push_back(std::clamp<int64_t>(queued_ns() - queued_before_ns, 0, idle_ns));
    }
    return sample_ns;
  }

  [[nodiscard]] bool has_enough() const {
    const size_t count = samples_ns_.size();
    return count >= order_.iterations &&
           (count >= kMostIterations || has_elapsed(order_.seconds, timed_since_ns_));
  }

  void report() {
    const int64_t peak_bytes = std::max<int64_t>(memory_bytes("VmHWM:") - base_bytes_, 0);
    if (tracer_ != nullptr) {
      begin_step("Writing the ETDump");
      std::ofstream file(order_.etdump, std::ios::binary);
      require(!(file << take_trace()).flush().fail(), order_.etdump + " cannot be written");
    }
    std::cout << "\ncoldlap-lap {\"load_ns\": " << load_ns_
              << ", \"first_inference_ns\": " << warmup_ns_.front()
              << ", \"warmup_ns\": " << as_json(warmup_ns_)
              << ", \"samples_ns\": " << as_json(samples_ns_)
              << ", \"queued_ns\": " << as_json(queued_ns_)
              << ", \"queued_total_ns\": " << queued_total_ns_ << ", \"checks\": [" << checks_
              << "]"
              << ", \"windows\": [" << windows_ << "]"
              << ", \"first_token_ns\": " << as_json(first_tokens_ns_)
              << ", \"peak_memory_bytes\": " << peak_bytes << ", \"cpu_ns\": " << cpu_ns()
              << ", \"threads\": " << threads_ << "}\n"
              << std::flush;
  }

 private:
  // Works without rest. The sample is the mean over the window, so the report stays small.
  void run_window() {
    const int64_t start_ns = now_ns();
    int64_t count = 0;
    int64_t total_ns = 0;
    int64_t first_tokens_ns = 0;
    for (; count == 0 || !has_elapsed(order_.window_s, start_ns); ++count) {
      total_ns += run(order_.new_tokens);
      first_tokens_ns += first_token_ns_;
    }
    samples_ns_.push_back(total_ns / count);
    if (decoder_) {
      first_tokens_ns_.push_back(first_tokens_ns / count);
    }
    int64_t tenths = 0;
    std::ifstream(order_.heat) >> tenths >> thermal_status_;
    windows_ += (windows_.empty() ? "" : ",") +
                as_json({now_ns() - timed_since_ns_, tenths, thermal_status_});
  }

  // One inference, or one generation of so many tokens. Returns its time.
  int64_t run(size_t new_tokens) {
    begin_step(method_name_.c_str(), ++runs_);
    return decoder_ ? generate(new_tokens) : infer();
  }

  int64_t infer() {
    inputs_->set();
    Method& method = program_->method();
    const int64_t start_ns = now_ns();
    check(method.execute());
    return now_ns() - start_ns;
  }

  int64_t generate(size_t new_tokens) {
    const int64_t start_ns = now_ns();
    decoder_->prefill();
    first_token_ns_ = now_ns() - start_ns;
    for (size_t token = 1; token < new_tokens; ++token) {
      decoder_->decode();
    }
    return now_ns() - start_ns;
  }

  void write_outputs() {
    if (decoder_) {
      decoder_->feed_first_chunk();  // What follows it depends on which tokens were chosen.
    }
    write_values(order_.outputs, program_->outputs());
  }

  static std::string as_json(const std::vector<int64_t>& numbers) {
    std::string text;
    for (const int64_t number : numbers) {
      text += (text.empty() ? "" : ",") + std::to_string(number);
    }
    return "[" + text + "]";
  }

#ifdef COLDLAP_ETDUMP
  static std::unique_ptr<EventTracer> make_tracer() {
    return std::make_unique<executorch::etdump::ETDumpGen>();
  }

  // All that was traced since the last call.
  std::string take_trace() {
    const auto dump = static_cast<executorch::etdump::ETDumpGen*>(tracer_)->get_etdump_data();
    const std::unique_ptr<void, decltype(&std::free)> owner(dump.buf, &std::free);
    require(dump.buf != nullptr, "this ExecuTorch was built without its event tracer");
    return {static_cast<const char*>(dump.buf), dump.size};
  }
#else
  static std::unique_ptr<EventTracer> make_tracer() {
    throw std::runtime_error("this runner was built without ETDump, so it cannot profile");
  }

  static std::string take_trace() { return {}; }
#endif

  const Order& order_;
  std::string method_name_ = escaped(order_.method);
  size_t threads_;
  SpeedCheck check_;
  std::string checks_;
  std::string windows_;
  int64_t thermal_status_ = 0;
  std::string queued_total_ns_ = "null";
  std::unique_ptr<Program> program_;
  std::unique_ptr<Inputs> inputs_;
  std::unique_ptr<Decoder> decoder_;
  EventTracer* tracer_ = nullptr;
  long runs_ = 0;
  int64_t base_bytes_ = 0;
  int64_t load_ns_ = 0;
  int64_t timed_since_ns_ = 0;
  int64_t first_token_ns_ = 0;
  std::vector<int64_t> warmup_ns_;
  std::vector<int64_t> samples_ns_;
  std::vector<int64_t> queued_ns_;
  std::vector<int64_t> first_tokens_ns_;
};

}  // namespace coldlap
